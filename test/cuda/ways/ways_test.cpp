// Takes every way on whichever driver and runtime the program finds, and holds memlocus's answers
// and events to the driver's. The hooks go in once per process, so the rest comes from outside:
//
//   MLC_TEST_MODE    the mode that the UCX_* settings should bring about (default: bistro)
//   MLC_TEST_ATTACH  "late" to make the buffers before mlc_init
//   MLC_TEST_WAY     one way instead of all
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <regex.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "cuda/ways/host_in_place.hpp"
#include "cuda/ways/imported_driver.hpp"
#include "cuda/ways/journal.hpp"
#include "cuda/ways/runtime_ways.hpp"
#include "memlocus.h"
#include "tools/check/compare.hpp"

namespace mlc::test {
namespace {

using tools::Buffer;
using tools::Lease;
using tools::Reach;
using tools::Way;

std::string variable(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value ? value : otherwise;
}

const std::string kMode = variable("MLC_TEST_MODE", "bistro");
const bool kLate = variable("MLC_TEST_ATTACH", "early") == "late";
const bool kBistro = kMode.starts_with("bistro");

// With the shared runtime every call goes through an import slot, the driver's included. With the
// static runtime none does: like it, we then find the driver's entries by name.
const bool kThroughSlots = dlsym(RTLD_DEFAULT, "cudaMalloc") != nullptr;
const bool kCallsAreSeen = kBistro || (kMode == "reloc" && kThroughSlots);

const std::vector<Way> kWays = choose_ways(variable("MLC_TEST_WAY", ""), kLate);

class Process : public testing::Environment {
  public:
    void SetUp() override {
        if (kLate) take_ways_beforehand();
        ASSERT_EQ(mlc_init(), MLC_OK);
        ASSERT_EQ(journal.subscribe(),
                  variable("UCX_MEM_EVENTS", "yes") == "no" ? MLC_ERR_UNSUPPORTED : MLC_OK);
    }

    void TearDown() override {
        older.clear();
        mlc_finalize();
    }

    tools::Gpu gpu{kThroughSlots ? imported_driver() : tools::open_driver()};
    Journal journal{gpu.driver};
    std::map<std::string_view, std::unique_ptr<Lease>> older;
    std::set<uint64_t> ids;

  private:
    void take_ways_beforehand() {
        for (const Way& way : kWays) {
            try {
                older[way.name] = std::make_unique<Lease>(gpu, way);
            } catch (const tools::Unsupported&) {
                continue;  // its test meets the same refusal
            }
        }
    }
};

Process& process = *static_cast<Process*>(testing::AddGlobalTestEnvironment(new Process));

bool matches(const std::string& text, const std::string& pattern) {
    regex_t compiled;
    if (regcomp(&compiled, ("^" + pattern + "$").c_str(), REG_EXTENDED) != 0) return false;
    const bool matched = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);
    return matched;
}

mlc_info_t query(const Buffer& buffer) {
    mlc_info_t info{};
    info.struct_size = sizeof info;
    EXPECT_EQ(mlc_query(tools::as_pointer(buffer.base), buffer.length, &info), MLC_OK);
    return info;
}

// One buffer, followed from its lease to its release. `since` is the journal's size beforehand.
class Watch {
  public:
    Watch(const Way& way, const Buffer& buffer, bool older, std::size_t since)
        : way_(way), buffer_(buffer), since_(since), seen_(!older && beginning_is_visible()) {}

    void expect_live() {
        SCOPED_TRACE(label());
        EXPECT_EQ(tools::compare_live(process.gpu.driver, buffer_, tolerance()), "");
        info_ = query(buffer_);
        if (info_.kind != MLC_KIND_HOST) expect_description();
        expect_events(beginning());
    }

    void expect_released() const {
        SCOPED_TRACE(label() + ", after release");
        EXPECT_EQ(tools::compare_released(process.gpu.driver, buffer_, tolerance()), "");
        if (buffer_.outlives_release) {
            EXPECT_EQ(query(buffer_).id, info_.id);
            expect_events(beginning());
        } else {
            EXPECT_EQ(tools::ask_driver(process.gpu.driver, buffer_.base).kind, MLC_KIND_HOST);
            expect_events(beginning() + end());
        }
    }

    void expect_host_in_its_place() const {
        SCOPED_TRACE(label() + ", replaced by host memory");
        const HostInPlace host(buffer_);
        if (!host) {
            // Among other live buffers, even this one may share its mapping.
            EXPECT_TRUE(way_.name != "large" || kLate) << "alone, it is always unmapped";
            return;
        }
        EXPECT_EQ(mlc_kind(tools::as_pointer(buffer_.base)), MLC_KIND_HOST);
        EXPECT_EQ(mlc_kind(tools::as_pointer(buffer_.last())), MLC_KIND_HOST);
        EXPECT_EQ(query(buffer_).kind, MLC_KIND_HOST);
    }

  private:
    bool beginning_is_visible() const {
        if (buffer_.origin == MLC_ORIGIN_GRAPH) return false;
        if (way_.name == "runtime-kernel-address") return false;
        // The runtime asks the driver for these by itself, through no slot.
        return way_.name == "runtime-managed-variable" ? kBistro : kCallsAreSeen;
    }

    tools::Tolerance tolerance() const {
        return seen_ || kMode == "none" ? tools::Tolerance::kNone
                                        : tools::Tolerance::kUnseenRegistrationReadsAsHost;
    }

    bool cacheable() const { return (info_.capabilities & MLC_CAP_CACHEABLE) != 0; }

    std::string label() const {
        return std::string(seen_ ? "seen " : "unseen ") + mlc_kind_string(buffer_.kind) + " " +
               mlc_origin_string(buffer_.origin) + " buffer of " + std::to_string(buffer_.length);
    }

    void expect_description() const {
        EXPECT_EQ(tools::as_address(info_.base), buffer_.base);
        EXPECT_EQ(info_.length, buffer_.length);
        EXPECT_EQ(info_.kind, buffer_.kind);
        EXPECT_EQ(info_.device, buffer_.device);
        // Without a hook only the driver's attributes are known, and they do not mark an import.
        const bool vague =
            info_.origin == MLC_ORIGIN_UNKNOWN ||
            (info_.origin == MLC_ORIGIN_POOL && buffer_.origin == MLC_ORIGIN_POOL_IMPORT);
        if (seen_ || !vague) {
            EXPECT_STREQ(mlc_origin_string(info_.origin), mlc_origin_string(buffer_.origin));
        }
        if (!kBistro || buffer_.origin == MLC_ORIGIN_GRAPH) {
            EXPECT_FALSE(cacheable()) << "its end may go unseen";
        } else if (seen_) {
            EXPECT_TRUE(cacheable());
        }
        EXPECT_EQ(query(buffer_).id, info_.id);
        EXPECT_TRUE(process.ids.insert(info_.id).second) << "id " << info_.id << " is not new";
    }

    // The events to expect, as regular expressions.
    std::string beginning() const { return seen_ ? "alloc;" : ""; }

    std::string end() const {
        if (kMode == "none") return "";
        if (buffer_.origin == MLC_ORIGIN_GRAPH) {
            // No hook sees a graph's free node run.
            return kCallsAreSeen && !way_.name.ends_with("free-node") ? "free;" : "";
        }
        if (!kCallsAreSeen) return "(late free;)?";
        std::string free = "free;";
        if (way_.name == "primary-release" || way_.name == "context-detach") {
            free = "late free;";  // these drop a reference, which may not be the last
        } else if (!seen_ && buffer_.origin == MLC_ORIGIN_VARIABLE) {
            free = "(late )?free;";
        }
        return seen_ || cacheable() ? free : "(" + free + ")?";
    }

    void expect_events(const std::string& pattern) const {
        std::string events;
        for (const Noted& event : process.journal.about(buffer_, since_, info_.id)) {
            events += event.late ? "late " : "";
            events += event.type == MLC_EVENT_ALLOC ? "alloc;" : "free;";
            SCOPED_TRACE("the last of the events " + events);
            EXPECT_EQ(event.base, buffer_.base);
            EXPECT_EQ(event.length, buffer_.length);
            EXPECT_EQ(event.info.kind, buffer_.kind);
            EXPECT_EQ(event.driver_kind, event.late ? MLC_KIND_HOST : buffer_.kind);
            if (info_.kind != MLC_KIND_HOST) {
                EXPECT_EQ(event.info.id, info_.id);
            }
        }
        EXPECT_TRUE(matches(events, pattern))
            << "the events were <" << events << ">, not <" << pattern << ">";
    }

    Way way_;
    Buffer buffer_;
    std::size_t since_;
    bool seen_;  // whether a hook saw it begin
    mlc_info_t info_{};
};

// Returns whether the way is one that releases anything.
bool follow(const Way& way) {
    const std::size_t since = process.journal.size();
    std::unique_ptr<Lease> lease = std::move(process.older[way.name]);
    const bool older = lease != nullptr;
    if (!older) lease = std::make_unique<Lease>(process.gpu, way);

    std::vector<Watch> watches;
    for (const Buffer& buffer : lease->buffers()) watches.emplace_back(way, buffer, older, since);
    const bool releases = !std::ranges::all_of(lease->buffers(), &Buffer::outlives_release);

    for (Watch& watch : watches) watch.expect_live();
    lease->release();
    for (const Watch& watch : watches) watch.expect_released();
    lease.reset();
    for (const Watch& watch : watches) watch.expect_host_in_its_place();
    return releases;
}

void expect_mode_in_force() {
    mlc_state_t state{};
    state.struct_size = sizeof state;
    ASSERT_EQ(mlc_state_get(&state), MLC_OK);
    EXPECT_EQ(state.mode, kMode) << state.reason;
}

class WayTest : public testing::Test {
  public:
    explicit WayTest(const Way& way) : way_(way) {}

    void TestBody() override {
        try {
            // The second time, the driver hands out the addresses that it has just taken back.
            if (follow(way_) && way_.reach == Reach::kBuffers) follow(way_);
        } catch (const tools::Unsupported& reason) {
            GTEST_SKIP() << "needs a GPU that offers it: " << reason.what();
        }
        expect_mode_in_force();
    }

  private:
    Way way_;
};

// One test for each way, in the catalogue's order.
[[maybe_unused]] const bool kRegistered = [] {
    for (const Way& way : kWays) {
        testing::RegisterTest("AnswersAndEventsFollowTheDriver", std::string(way.name).c_str(),
                              nullptr, nullptr, __FILE__, __LINE__,
                              [way] { return new WayTest(way); });
    }
    return true;
}();

}  // namespace
}  // namespace mlc::test

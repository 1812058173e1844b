#include "hook/import_patch.hpp"

#include <array>
#include <vector>

#include "hook/support.hpp"

// ThreadSanitizer cannot see the loader's locks, so it takes the memory they guard for unguarded.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() { return "race:ld-linux\n"; }

namespace mlc::hook {
namespace {

using Function = int (*)();

constexpr std::array kImporters = {"liblazy.so", "librelro.so", "libnoplt.so"};

// Hook number N adds 100 * N to what its original returns.
template <int N>
struct Hook {
    static inline std::atomic<void*> original;
    static int run() { return reinterpret_cast<Function>(original.load())() + 100 * N; }
    static ImportPatch on(const char* name) {
        return {name, reinterpret_cast<void*>(run), &original};
    }
};

class Plugin {
  public:
    explicit Plugin(const char* name, int scope = RTLD_LOCAL)
        : handle_(dlopen(name, RTLD_LAZY | scope)) {
        EXPECT_NE(handle_, nullptr) << dlerror();
    }
    ~Plugin() { dlclose(handle_); }

    void* address(const char* name = "call_provided") const { return dlsym(handle_, name); }
    int call(const char* name = "call_provided") const {
        return reinterpret_cast<Function>(address(name))();
    }
    std::string patch(ImportPatch& patch) const {
        return reason(patch_imports_of(address(), {&patch, 1}));
    }

  private:
    void* handle_;
};

void for_each_importer(FunctionRef<void(const Plugin&)> test) {
    for (const char* name : kImporters) {
        SCOPED_TRACE(name);
        in_child([&] { test(Plugin(name)); });
    }
}

// The rights of each page of the plugins' files.
std::vector<int> page_rights() {
    std::vector<int> rights;
    EXPECT_TRUE(for_each_mapping([&](const Mapping& mapping) {
        if (mapping.path.find("/plugins/") == std::string_view::npos) return;
        rights.insert(rights.end(), mapping.range.length() / getpagesize(), mapping.protection);
    }));
    return rights;
}

TEST(Imports, ASlotThatWasNeverUsedStaysRedirected) {
    for_each_importer([](const Plugin& plugin) {
        ImportPatch patch = Hook<1>::on("provided");
        ASSERT_EQ(plugin.patch(patch), "");
        EXPECT_EQ(dlerror(), nullptr);
        EXPECT_EQ(Hook<1>::original, plugin.address("provided"));
        EXPECT_EQ(plugin.call(), 101);
        EXPECT_EQ(plugin.call(), 101);
    });
}

TEST(Imports, ABoundSlotIsRedirectedAndPagesGetTheirRightsBack) {
    for_each_importer([](const Plugin& plugin) {
        ASSERT_EQ(plugin.call(), 1);
        const std::vector<int> before = page_rights();
        ASSERT_FALSE(before.empty());
        ImportPatch patch = Hook<1>::on("provided");
        ASSERT_EQ(plugin.patch(patch), "");
        EXPECT_EQ(plugin.call(), 101);
        EXPECT_EQ(page_rights(), before);
    });
}

TEST(Imports, TheOriginalIsTheVersionThatWasImported) {
    for_each_importer([](const Plugin& plugin) {
        ImportPatch patch = Hook<1>::on("revised");
        ASSERT_EQ(plugin.patch(patch), "");
        EXPECT_EQ(plugin.call("call_revised"), 102);
    });
}

TEST(Imports, AMissingWeakImportStaysNull) {
    for_each_importer([](const Plugin& plugin) {
        ImportPatch patch = Hook<1>::on("missing");
        ASSERT_EQ(plugin.patch(patch), "");
        EXPECT_EQ(patch.redirected, 0U);
        EXPECT_EQ(Hook<1>::original, nullptr);
        EXPECT_EQ(plugin.call("sees_missing"), 0);
    });
}

TEST(Imports, AnotherToolChainsBeforeOrAfter) {
    for_each_importer([](const Plugin& plugin) {
        ImportPatch earlier = Hook<1>::on("provided");
        ImportPatch later = Hook<2>::on("provided");
        ASSERT_EQ(plugin.patch(earlier), "");
        ASSERT_EQ(plugin.patch(later), "");
        ASSERT_EQ(plugin.patch(earlier), "");
        EXPECT_EQ(earlier.redirected, 0U);
        EXPECT_EQ(earlier.left_alone, 1U);
        EXPECT_EQ(plugin.call(), 301);
    });
}

TEST_IN_CHILD(Imports, AnInterposerWithoutVersionsIsTheOriginal) {
    const Plugin interposer("libinterposer.so", RTLD_GLOBAL);
    const Plugin plugin("liblazy.so");
    ImportPatch patch = Hook<1>::on("provided");
    ASSERT_EQ(plugin.patch(patch), "");
    EXPECT_EQ(plugin.call(), 107);
}

TEST_IN_CHILD(Imports, ASlotThatLeadsElsewhereIsLeftAlone) {
    const Plugin first("librelro.so");
    const Plugin interposer("libinterposer.so", RTLD_GLOBAL);
    const Plugin second("libnoplt.so");
    ImportPatch patch = Hook<1>::on("provided");
    ASSERT_EQ(reason(patch_imports_everywhere({&patch, 1}, {})), "");
    EXPECT_EQ(patch.redirected, 1U);
    EXPECT_EQ(patch.left_alone, 1U);
    EXPECT_EQ(first.call(), 101);
    EXPECT_EQ(second.call(), 7);
}

TEST_IN_CHILD(Imports, ASecondPassCoversNewObjectsAndSparesExceptions) {
    const Plugin spared("librelro.so");
    const Plugin early("liblazy.so");
    const void* const except[] = {spared.address()};
    ImportPatch patch = Hook<1>::on("provided");
    ASSERT_EQ(reason(patch_imports_everywhere({&patch, 1}, except)), "");
    const Plugin late("libnoplt.so");
    ASSERT_EQ(reason(patch_imports_everywhere({&patch, 1}, except)), "");
    EXPECT_EQ(patch.redirected, 2U);
    EXPECT_EQ(spared.call(), 1);
    EXPECT_EQ(early.call(), 101);
    EXPECT_EQ(late.call(), 101);
}

TEST_IN_CHILD(Imports, TheOriginalsLibraryOutlivesTheImporter) {
    ImportPatch patch = Hook<1>::on("provided");
    ASSERT_EQ(Plugin("liblazy.so").patch(patch), "");
    EXPECT_EQ(dlopen("liblazy.so", RTLD_LAZY | RTLD_NOLOAD), nullptr);
    EXPECT_EQ(Hook<1>::run(), 101);
}

TEST(Imports, AnAddressOutsideEveryObjectIsRefused) {
    ImportPatch patch = Hook<1>::on("provided");
    EXPECT_NE(reason(patch_imports_of(&patch, {&patch, 1})), "");
}

TEST_IN_CHILD(Imports, PluginsComeAndGoDuringInstallation) {
    const auto use = [](const char* name) {
        return [name] { EXPECT_EQ(Plugin(name).call() % 100, 1); };
    };
    const Plugin resident("liblazy.so");
    const Repeater one(use("librelro.so"));
    const Repeater other(use("libnoplt.so"));
    ImportPatch patch = Hook<1>::on("provided");
    // Until the passing plugins have been caught often.
    for (unsigned caught = 0; caught < 100; caught += patch.redirected - 1) {
        ASSERT_EQ(reason(patch_imports_everywhere({&patch, 1}, {})), "");
        ASSERT_EQ(resident.call(), 101);
    }
}

}  // namespace
}  // namespace mlc::hook

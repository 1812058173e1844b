// Entry patches and import slots on aarch64, in the functions of plugins/guarded.S.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "base/os.hpp"
#include "hook/aarch64/code_writer.hpp"
#include "hook/entry_patch.hpp"
#include "hook/import_patch.hpp"
#include "hook/support.hpp"

namespace mlc::hook {
namespace {

constexpr const char* kFunctions[] = {"with_bti",    "with_key_a", "with_key_b", "with_both",
                                      "with_adr",    "with_adrp",  "with_ldr",   "with_ldrsw",
                                      "with_ldr_q",  "with_cbz",   "with_cbnz",  "with_tbz",
                                      "with_b_cond", "with_bl",    "with_b"};

char* find(const char* name) {
    return static_cast<char*>(dlsym(dlopen("libguarded.so", RTLD_LAZY), name));
}

long call(void* entry) { return reinterpret_cast<long (*)(long)>(entry)(1); }

// Hook number N adds 1000 to what its original returns.
template <int N>
struct Hook {
    static inline std::atomic<void*> original;
    static long run(long argument) {
        return reinterpret_cast<long (*)(long)>(original.load())(argument) + 1000;
    }
    static EntryPatch on(void* entry) {
        return {"adder", entry, reinterpret_cast<void*>(run), &original};
    }
};

std::string patch(const EntryPatch& one, Jump jump = Jump::kNearest) {
    return reason(patch_entries({&one, 1}, jump));
}

std::string path_at(const void* address) {
    std::string path;
    EXPECT_TRUE(for_each_mapping([&](const Mapping& mapping) {
        if (mapping.range.contains(address_of(address))) path = mapping.path;
    }));
    return path;
}

TEST(Entries, EveryKindOfFirstInstructionIsMovedAndASecondCopyOfUsChains) {
    for (const char* const name : kFunctions) {
        SCOPED_TRACE(name);
        in_child([&] {
            char* const entry = find(name);
            ASSERT_EQ(call(entry), 2);
            ASSERT_EQ(patch(Hook<0>::on(entry)), "");
            EXPECT_EQ(call(entry), 1002);
            ASSERT_EQ(patch(Hook<1>::on(entry), Jump::kFar), "");
            EXPECT_EQ(call(entry), 2002);
        });
    }
}

// By hand, since an emulator's own threads keep a process from ever having only one.
void patch_from_afar(char* entry) {
    constexpr std::size_t kMargin = std::size_t{1} << 28;
    char* const page = static_cast<char*>(os::map(0, 2 * kMargin, PROT_NONE)) + kMargin;
    const Range room = Range::at(address_of(page), arch::kStubSize);
    const arch::Function function{address_of(entry), {reinterpret_cast<std::uint8_t*>(entry), 64}};
    arch::Site site;
    ASSERT_TRUE(arch::offer_sites(function, true, [&](const arch::Site& offered) {
        site = offered;
        return site.reach.contains(room);
    }));
    const auto stub = arch::build_stub(function, site, room.begin,
                                       address_of(Hook<0>::on(entry).hook), Jump::kNearest);
    ASSERT_TRUE(stub && os::protect(room, PROT_READ | PROT_WRITE));
    std::memcpy(page, stub->code.data(), stub->code.size());
    __builtin___clear_cache(page, page + room.length());
    ASSERT_TRUE(os::protect(room, PROT_READ | PROT_EXEC));
    Hook<0>::original = page + stub->original_offset;

    arch::CodeWriter writer;
    writer.add({Range::at(function.entry + site.offset, site.stored), stub->jump});
    ASSERT_EQ(reason(writer.prepare()), "");
    ASSERT_EQ(reason(writer.commit()), "");
}

TEST(Entries, AStubOutOfABranchsReachReturnsToGuardedPages) {
    // The last is too short.
    for (const char* const name : std::span(kFunctions, std::size(kFunctions) - 1)) {
        SCOPED_TRACE(name);
        in_child([&] {
            patch_from_afar(find(name));
            EXPECT_EQ(call(find(name)), 1002);
        });
    }
}

// Whether an indirect call past the landing pad is stopped.
bool is_guarded(char* entry) {
    const pid_t child = fork();
    if (child == 0) {
        std::signal(SIGILL, [](int) { _exit(1); });
        call(entry + 4);
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status != 0;
}

TEST_IN_CHILD(Entries, APatchedPageKeepsItsRightsItsGuardAndItsName) {
    char* const entry = find("with_bti");
    constexpr unsigned long kHasBti = 1UL << 17;  // HWCAP2_BTI
    const bool has_bti = (getauxval(AT_HWCAP2) & kHasBti) != 0;
    const std::string path = path_at(entry);
    ASSERT_EQ(is_guarded(entry), has_bti);
    ASSERT_EQ(patch(Hook<0>::on(entry)), "");
    EXPECT_EQ(is_guarded(entry), has_bti);
    EXPECT_EQ(protection_at(entry), PROT_READ | PROT_EXEC);
    EXPECT_EQ(protection_at(Hook<0>::original), PROT_READ | PROT_EXEC);
    EXPECT_EQ(path_at(entry), path);
}

TEST_IN_CHILD(Entries, CodeWithoutLandingPadsStaysUnguarded) {
    void* const provider = dlopen("libprovider.so", RTLD_LAZY);
    void* const entry = dlsym(provider, "provided");
    ASSERT_EQ(patch(Hook<0>::on(entry)), "");
    EXPECT_EQ(static_cast<int>(call(entry)), 1001);
}

template <int... N>
void patch_under_fire(std::integer_sequence<int, N...> /*functions*/) {
    const EntryPatch patches[] = {Hook<N>::on(find(kFunctions[N]))...};
    std::atomic<bool> installed = false;
    const auto call_all = [&] {
        for (const EntryPatch& one : patches) {
            const bool must_be_hooked = installed;
            const long result = call(one.entry);
            EXPECT_TRUE(result == 1002 || (result == 2 && !must_be_hooked)) << result;
        }
    };
    const Repeater first(call_all);
    const Repeater second(call_all);
    ASSERT_EQ(reason(patch_entries(patches, Jump::kNearest)), "");
    installed = true;
    call_all();
}

TEST(Entries, ThreadsCallWhileThePatchesGoIn) {
    for (int round = 0; round < 3; ++round) {
        in_child(
            [] { patch_under_fire(std::make_integer_sequence<int, std::size(kFunctions)>()); });
    }
}

TEST_IN_CHILD(Entries, OneUnsafePrologueRefusesAll) {
    for (const char* const name : {"with_breakpoint", "with_loop", "with_no_room", "missing"}) {
        const EntryPatch patches[] = {Hook<0>::on(find("with_bti")), Hook<1>::on(find(name))};
        EXPECT_NE(reason(patch_entries(patches, Jump::kNearest)), "") << name;
        EXPECT_EQ(call(find("with_bti")), 2);
        EXPECT_EQ(Hook<0>::original, nullptr);
    }
}

TEST_IN_CHILD(Imports, ASlotWithAVariantCallingConventionIsLeftAlone) {
    ImportPatch slot{"keeps_vectors", Hook<0>::on(nullptr).hook, &Hook<0>::original};
    ASSERT_EQ(reason(patch_imports_of(find("with_bti"), {&slot, 1})), "");
    EXPECT_EQ(slot.left_alone, 1U);
    EXPECT_EQ(call(find("calls_keeps_vectors")), 2);
}

}  // namespace
}  // namespace mlc::hook

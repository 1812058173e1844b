#include "hook/entry_patch.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <utility>

#include "hook/arch.hpp"
#include "hook/other_threads.hpp"
#include "hook/probe.hpp"
#include "hook/support.hpp"

namespace mlc::hook {

extern "C" {
Registers probe_at_body;
Registers probe_at_hook;
std::atomic<void*> probe_original;
}

namespace {

constexpr std::size_t kOutOfReach = std::size_t{3} << 30;

// push rbp; mov rbp,rsp; push r12; sub rsp,8; cmp dword [rip+x],0x321cba00; je rel32
constexpr const char* kDriverPrologue =
    "55 48 89 e5 41 54 48 83 ec 08 81 3d 2c 00 00 00 00 ba 1c 32 0f 84 0c 00 00 00";
constexpr std::size_t kDriverFlagOffset = 64;

// Returns its argument plus one, or 4 if the flag has the value that the prologue looks for.
Code driver_function() {
    return hex(kDriverPrologue) + hex("8d 47 01 4c 8b 65 f8 c9 c3 90 90 90") +
           hex("b8 04 00 00 00 c9 c3") + Code(19, 0xcc) + Code(4, 0);
}

// The prologue, an instruction that cannot be undone (inc rdi), and a jump to probe_body.
Code probed(const Code& prologue) {
    return prologue + hex("48 ff c7 ff 25 00 00 00 00") + bytes_of(&probe_body);
}

const std::pair<const char*, Code> kFunctions[] = {
    {"the driver's", driver_function()},
    {"mov eax,801; ret", hex("b8 21 03 00 00 c3")},
    {"endbr64 first", hex("f3 0f 1e fa") + driver_function()},
    {"xor eax,eax; ret", hex("31 c0 c3 66 66 2e 0f 1f 84 00 00 00 00 00 66 90")},
    {"-O0", probed(hex("55 48 89 e5 48 83 ec 20 48 89 7d e8 89 75 e4 48 8b 45 e8 be 08 00 00 00"))},
    {"-O2, saving", probed(hex("41 55 49 89 f5 41 54 55 48 89 fd 53 48 81 ec 98 00 00 00"))},
    {"-O2, testing", probed(hex("f3 0f 1e fa 48 85 ff 75 03 48 ff c6"))},
    {"-O2, shuffling", probed(hex("53 48 89 fb 48 89 f7 48 83 ec 10"))},
    {"a call", probed(hex("48 83 ec 08 e8 02 00 00 00 eb 04 48 ff c6 c3"))},
    {"a RIP-relative load", probed(hex("48 8b 35 10 00 00 00"))},
    {"an aligned stack", probed(hex("55 48 89 e5 48 83 e4 e0 48 83 ec 40"))},
};

EntryPatch probe_patch(void* entry) {
    return {"probed", entry, reinterpret_cast<void*>(probe_hook), &probe_original};
}

std::string patch(const EntryPatch& one, Jump jump = Jump::kNearest) {
    return reason(patch_entries({&one, 1}, jump));
}

// Remembers how an unpatched function behaves.
class Baseline {
  public:
    explicit Baseline(void* entry) : entry_(entry) {
        probe_call(reinterpret_cast<void*>(probe_body));
        at_entry_ = probe_at_body;
        result_ = probe_call(entry);
        at_body_ = probe_at_body;
    }

    void expect_same_result(std::uint64_t flags = 0) const {
        probe_at_hook = probe_at_body = {};
        const int result = probe_call(entry_, flags);
        EXPECT_EQ(probe_at_body, at_body_);
        // Only a function that returns has a result.
        EXPECT_TRUE(at_body_[kStackPointer] <= at_entry_[kStackPointer] || result == result_);
    }

    void expect_hooked() const {
        expect_same_result();
        EXPECT_EQ(probe_at_hook, at_entry_);
    }

  private:
    static constexpr std::size_t kStackPointer = 12;

    void* entry_;
    Registers at_entry_{};
    Registers at_body_{};
    int result_ = 0;
};

void expect_patchable(void* entry, Jump jump = Jump::kNearest) {
    const Baseline baseline(entry);
    ASSERT_EQ(patch(probe_patch(entry), jump), "");
    baseline.expect_hooked();
    EXPECT_EQ(protection_at(entry), PROT_READ | PROT_EXEC);
    EXPECT_EQ(protection_at(probe_original), PROT_READ | PROT_EXEC);
}

void expect_all_patchable(Jump jump) {
    for (const auto& [name, code] : kFunctions) {
        SCOPED_TRACE(name);
        in_child([&, &function = code] {
            const Bystander bystander;
            expect_patchable(load(function), jump);
        });
    }
}

// Hook number N adds 1000 to what its original returns.
template <std::size_t N>
struct Hook {
    static inline std::atomic<void*> original;
    __attribute__((no_sanitize("undefined"))) static int run(int argument) {
        return reinterpret_cast<int (*)(int)>(original.load())(argument) + 1000;
    }
    static EntryPatch on(void* entry) {
        return {"adder", entry, reinterpret_cast<void*>(run), &original};
    }
};

__attribute__((no_sanitize("undefined"))) int call(void* entry, int argument = 1) {
    return reinterpret_cast<int (*)(int)>(entry)(argument);
}

TEST(Entries, HookAndOriginalSeeWhatTheFunctionWould) { expect_all_patchable(Jump::kNearest); }

TEST(Entries, FarJumpsBehaveTheSame) { expect_all_patchable(Jump::kFar); }

TEST_IN_CHILD(Entries, ASingleThreadMayPatchWhatOthersCouldStandIn) {
    // Its only pun leads into the reserved margin.
    void* const entry = load(probed(hex("f8 b1 00 b2 00")), 0, 1 << 30);
    if (is_only_thread()) in_child([&] { expect_patchable(entry); });
    const Bystander bystander;
    EXPECT_NE(patch(probe_patch(entry)), "");
}

TEST(Entries, OnlyAFarJumpHoldsTheHooksAddress) {
    const Code code = driver_function();
    const arch::Function function{0x10000000, code, 0};
    const Address hook = 0x10200000;
    EXPECT_TRUE(arch::offer_sites(function, false, [&](const arch::Site& site) {
        EXPECT_EQ(site.offset, 10U);
        for (const Jump jump : {Jump::kNearest, Jump::kFar}) {
            const auto stub = arch::build_stub(function, site, 0x10100000, hook, jump).value();
            EXPECT_EQ(memmem(stub.code.data(), stub.code.size(), &hook, sizeof hook) != nullptr,
                      jump == Jump::kFar);
        }
        return true;
    }));
}

TEST(Entries, TheMovedComparisonReadsTheSameFlagFromNearOrFar) {
    for (const std::size_t margin : {std::size_t{0}, kOutOfReach}) {
        in_child([&] {
            const Bystander bystander;
            std::uint8_t* const entry = load(driver_function(), 0, margin);
            expect_patchable(entry);
            overwrite(entry + kDriverFlagOffset, bytes_of(0x321cba00));
            EXPECT_EQ(probe_call(entry), 4);
        });
    }
}

TEST_IN_CHILD(Entries, AStubReturningAtOnceIsPatchedWithNoMemoryNearby) {
    const Bystander bystander;
    expect_patchable(load(hex("b8 21 03 00 00 c3"), 0, kOutOfReach));
}

TEST_IN_CHILD(Entries, RandomProloguesAreUndoneExactly) {
    const char* const pieces[] = {
        "55",       "53",          "41 54",         "41 57",       "57",          "48 89 e5",
        "48 89 fb", "49 89 f4",    "48 89 f7",      "31 db",       "31 c0",       "90",
        "48 85 ff", "48 83 ec 18", "48 83 c4 80",   "48 89 3c 24", "48 8b 1c 24", "4c 8d 7f 01",
        "40 b7 05", "89 74 24 f8", "ba 01 00 00 00"};
    const Bystander bystander;
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        std::string prologue = "53";  // so that [rsp] is never the return address
        for (unsigned count = random() % 8; count > 0; --count) {
            prologue += std::string(" ") + pieces[random() % std::size(pieces)];
        }
        SCOPED_TRACE(prologue);
        expect_patchable(load(probed(hex(prologue + " 41 b9 02 00 00 00")), 16 * round));
    }
}

// Single-steps a thread, and holds it after a number of steps.
struct Parking {
    static constexpr std::uint64_t kTrapFlag = 0x100;
    static inline std::atomic<int> steps_left;
    static inline std::atomic<bool> parked;

    static void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
        greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        if (steps_left-- > 0 && registers[REG_RIP] != reinterpret_cast<greg_t>(probe_body)) return;
        registers[REG_EFL] &= ~static_cast<greg_t>(kTrapFlag);
        parked = true;
        while (parked) sched_yield();
    }
};

TEST(Entries, AThreadMayStandAtAnyInstructionOfThePrologue) {
    for (const auto& [name, code] : kFunctions) {
        for (int steps = 0; steps <= 8; ++steps) {
            SCOPED_TRACE(name + (", after step " + std::to_string(steps)));
            in_child([&, &function = code] {
                struct sigaction action {};
                action.sa_sigaction = Parking::on_step;
                action.sa_flags = SA_SIGINFO;
                sigaction(SIGTRAP, &action, nullptr);
                Parking::steps_left = steps;

                void* const entry = load(function);
                const Baseline baseline(entry);
                std::thread stepper([&] { baseline.expect_same_result(Parking::kTrapFlag); });
                while (!Parking::parked) sched_yield();
                EXPECT_EQ(patch(probe_patch(entry)), "");
                Parking::parked = false;
                stepper.join();
                baseline.expect_hooked();
            });
        }
    }
}

// A function at each alignment, the last few across a page boundary.
template <std::size_t... N>
void patch_under_fire(std::index_sequence<N...> /*alignments*/) {
    const EntryPatch patches[] = {
        Hook<N>::on(load(driver_function(), os::page_size() - 24 + N))...};
    std::atomic<bool> installed = false;
    const auto call_all = [&] {
        for (const EntryPatch& one : patches) {
            const bool must_be_hooked = installed;
            const int result = call(one.entry);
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
    for (int round = 0; round < 10; ++round) {
        in_child([] { patch_under_fire(std::make_index_sequence<16>()); });
    }
}

// Patches as stock UCX does, by a jump over the first instructions, which it copies to an original.
void patch_as_ucx(std::uint8_t* entry, bool far) {
    const auto jump_to = [](const void* target) { return hex("ff 25 0 0 0 0") + bytes_of(target); };
    void* const hook = Hook<1>::on(entry).hook;
    // Whole instructions of the functions below, none of them relative.
    const std::size_t moved = far ? 13 : 6;
    Hook<1>::original = load(Code(entry, entry + moved) + jump_to(entry + moved));
    const auto relative = static_cast<std::int32_t>(load(jump_to(hook)) - (entry + 5));
    overwrite(entry,
              far ? hex("48 b8") + bytes_of(hook) + hex("ff e0") : hex("e9") + bytes_of(relative));
}

TEST(Entries, AnotherToolChainsBeforeOrAfter) {
    const Code longer = hex("55 48 89 e5 41 54 48 83 ec 08 48 89 f8 b9 01 00 00 00 01 c8 c9 c3");
    for (const bool far : {false, true}) {
        for (const bool ours_first : {false, true}) {
            SCOPED_TRACE(testing::Message() << "far " << far << ", ours first " << ours_first);
            in_child([&] {
                const Bystander bystander;
                std::uint8_t* const entry = load(far ? longer : driver_function());
                if (!ours_first) patch_as_ucx(entry, far);
                ASSERT_EQ(patch(Hook<0>::on(entry)), "");
                if (ours_first) patch_as_ucx(entry, far);
                EXPECT_EQ(call(entry), 2002);
            });
        }
    }
}

TEST(Entries, ASecondCopyOfUsChains) {
    for (const std::size_t margin : {std::size_t{0}, kOutOfReach}) {
        in_child([&] {
            const Bystander bystander;
            void* const entry = load(driver_function(), 0, margin);
            ASSERT_EQ(patch(Hook<0>::on(entry)), "");
            ASSERT_EQ(patch(Hook<1>::on(entry)), "");
            EXPECT_EQ(call(entry), 2002);
        });
    }
}

TEST_IN_CHILD(Entries, TwoCopiesOfUsMayPatchAtOnce) {
    for (int round = 0; round < 20; ++round) {
        void* const entry = load(driver_function());
        std::thread other([&] { EXPECT_EQ(patch(Hook<1>::on(entry)), ""); });
        EXPECT_EQ(patch(Hook<0>::on(entry)), "");
        other.join();
        EXPECT_EQ(call(entry), 2002);
    }
}

TEST_IN_CHILD(Entries, TwoNamesForOneAddressShareOnePatch) {
    void* const entry = load(driver_function());
    const EntryPatch patches[] = {Hook<0>::on(entry), Hook<1>::on(entry)};
    ASSERT_EQ(reason(patch_entries(patches, Jump::kNearest)), "");
    EXPECT_EQ(call(entry), 1002);
    EXPECT_EQ(call(Hook<1>::original), 2);
}

TEST_IN_CHILD(Entries, ALoopInThePrologueRunsTheHookOnce) {
    // push rbp; mov rbp,rsp; nop; again: lea edi,[rdi+1]; cmp edi,5; jb again; mov eax,edi; leave
    void* const entry = load(hex("55 48 89 e5 90 8d bf 01 00 00 00 83 ff 05 72 f5 89 f8 c9 c3"));
    const Bystander bystander;
    ASSERT_EQ(patch(Hook<0>::on(entry)), "");
    EXPECT_EQ(call(entry), 1005);
}

// Asks for a good entry together with the bad one.
void expect_refused(void* bad) {
    const Code code = driver_function();
    std::uint8_t* const good = load(code);
    const EntryPatch patches[] = {Hook<0>::on(good), probe_patch(bad)};
    EXPECT_TRUE(reason(patch_entries(patches, Jump::kNearest)).size() > 0);
    EXPECT_TRUE(std::equal(code.begin(), code.end(), good));
    EXPECT_EQ(protection_at(good), PROT_READ | PROT_EXEC);
    EXPECT_EQ(Hook<0>::original, nullptr);
    EXPECT_EQ(probe_original, nullptr);
}

TEST_IN_CHILD(Entries, OneUnsafePrologueRefusesAll) {
    for (const char* prologue : {
             "cc 48 89 e5 41 54 b8 01 00 00 00",  // a breakpoint at the entry
             "55 48 89 e5 cc 54 b8 01 00 00 00",  // and where a debugger puts it
             "06 07 ff ff ff ff",                 // no instruction
             "0f 0b",                             // ud2
             "31 c0 c3 55 48 89 e5",              // too short, and the next function follows
             "83 3d 10 00 00 00 00 75 f7 c3",     // a loop back to the entry
             "ff d6 48 ff c7 c3",                 // a call that returns into the jump
             "e3 10 48 ff c7 c3",                 // jrcxz
         }) {
        SCOPED_TRACE(prologue);
        expect_refused(load(hex(prologue)));
    }
}

TEST_IN_CHILD(Entries, AnEntryThatIsNotPrivateCodeRefusesAll) {
    Code data = driver_function();
    expect_refused(nullptr);
    expect_refused(data.data());

    void* const shared = mmap(nullptr, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    overwrite(shared, data);
    expect_refused(shared);
}

TEST(Entries, GarbageYieldsOnlySitesInsideIt) {
    std::mt19937 random(2);
    int stubs = 0;
    for (int round = 0; round < 3000; ++round) {
        Code code(random() % 40);
        std::generate(code.begin(), code.end(), std::ref(random));
        const arch::Function function{0x7f0000000000, code, 0};
        arch::offer_sites(function, round % 2 == 0, [&](const arch::Site& site) {
            EXPECT_LE(site.offset + site.length, code.size());
            stubs += arch::build_stub(function, site, site.reach.begin, 1, Jump::kFar).has_value();
            return false;
        });
    }
    EXPECT_GT(stubs, 0);
}

}  // namespace
}  // namespace mlc::hook

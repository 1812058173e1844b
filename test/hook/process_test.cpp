// What we ask of the kernel and the loader: mappings, threads and objects.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>

#include "base/os.hpp"
#include "hook/entry_patch.hpp"
#include "hook/load_count.hpp"
#include "hook/loader.hpp"
#include "hook/other_threads.hpp"
#include "hook/support.hpp"

namespace mlc::hook {
namespace {

TEST(Maps, ALineGivesRangeRightsAndPath) {
    const auto file = parse_mapping("7f00-8f00 r-xs 0001000 08:01 42     /a b/c (deleted)");
    ASSERT_TRUE(file);
    EXPECT_EQ(file->range, (Range{0x7f00, 0x8f00}));
    EXPECT_EQ(file->protection, PROT_READ | PROT_EXEC);
    EXPECT_TRUE(file->shared);
    EXPECT_EQ(file->path, "/a b/c (deleted)");

    const auto anonymous = parse_mapping("1000-2000 -w-p 00000000 00:00 0 ");
    ASSERT_TRUE(anonymous);
    EXPECT_EQ(anonymous->protection, PROT_WRITE);
    EXPECT_FALSE(anonymous->shared);
    EXPECT_EQ(anonymous->path, "");
}

TEST(Maps, MalformedLinesAreRejected) {
    for (const char* line :
         {"", "1000", "1000-2000 rw-p", "2000-1000 rw-p 0 0:0 0", "1000-2x00 rw-p 0 0:0 0",
          "1000-2000 rw 0 0:0 0", "1-10000000000000000 rw-p 0 0:0 0"}) {
        EXPECT_FALSE(parse_mapping(line)) << line;
    }
}

TEST_IN_CHILD(Maps, EveryOneOfManyMappingsIsVisited) {
    constexpr std::size_t kPages = 1000;
    const std::size_t page = os::page_size();
    const Range all = Range::at(address_of(os::map(0, kPages * page, PROT_NONE)), kPages * page);
    for (Address at = all.begin; at < all.end; at += 2 * page) {
        ASSERT_TRUE(os::protect(Range::at(at, page), PROT_READ));
    }
    std::size_t seen = 0;
    EXPECT_TRUE(for_each_mapping([&](const Mapping& one) { seen += one.range.overlaps(all); }));
    EXPECT_EQ(seen, kPages);
}

TEST_IN_CHILD(Maps, APathLongerThanPathMaxHidesNothing) {
    const std::string name(250, 'd');
    constexpr int kDepth = 40;
    for (int depth = 0; depth < kDepth; ++depth) {
        ASSERT_EQ(mkdir(name.c_str(), 0700), 0);
        ASSERT_EQ(chdir(name.c_str()), 0);
    }
    void* const mapped = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, open("f", O_CREAT, 0600), 0);
    EXPECT_EQ(protection_at(mapped), PROT_READ);
    EXPECT_EQ(protection_at(__builtin_frame_address(0)), PROT_READ | PROT_WRITE);

    unlink("f");
    for (int depth = 0; depth < kDepth && chdir("..") == 0; ++depth) rmdir(name.c_str());
}

TEST_IN_CHILD(Threads, BlockedBusyAndShortLivedThreadsAreAllCleared) {
    EXPECT_EQ(reason(await_calls_in_flight()), "");
    const Bystander blocked;
    EXPECT_FALSE(is_only_thread());
    const Repeater mapping([] { munmap(os::map(0, 1, PROT_READ), 1); });
    const Repeater spawning([] { std::thread([] {}).join(); });
    for (int round = 0; round < 10; ++round) EXPECT_EQ(reason(await_calls_in_flight()), "");
}

TEST_IN_CHILD(Threads, ARunningThreadIsWaitedForUntilItHasWorked) {
    std::atomic<clockid_t> clock;
    const Repeater busy([&] {
        clockid_t own{};
        pthread_getcpuclockid(pthread_self(), &own);
        clock.store(own, std::memory_order_relaxed);
    });
    const auto work = [&] {
        timespec time{};
        clock_gettime(clock, &time);
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    const auto before = work();
    ASSERT_EQ(reason(await_calls_in_flight()), "");
    EXPECT_GE(work() - before, std::chrono::milliseconds(1));
}

TEST_IN_CHILD(Threads, WithoutProcNothingIsClaimed) {
    const rlimit no_files{};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &no_files), 0);
    EXPECT_FALSE(is_only_thread());
    EXPECT_TRUE(await_calls_in_flight().has_value());
}

TEST_IN_CHILD(Objects, EveryLoadShowsWithoutTheLock) {
    for (int round = 0; round < 3; ++round) {
        const std::uint64_t count = load_count();
        EXPECT_TRUE(load_count_is(count));
        dlclose(dlopen("liblazy.so", RTLD_LAZY | RTLD_LOCAL));
        EXPECT_FALSE(load_count_is(count));
    }
}

TEST_IN_CHILD(Objects, FindingLoadsNothingAndHoldsWhatItFinds) {
    const std::uint64_t count = load_count();
    EXPECT_EQ(find_loaded("libprovider.so"), nullptr);
    EXPECT_EQ(dlerror(), nullptr);
    EXPECT_EQ(load_count(), count);

    void* const importer = dlopen("liblazy.so", RTLD_LAZY | RTLD_LOCAL);
    EXPECT_NE(load_count(), count);
    void* const provider = find_loaded("libprovider.so");
    ASSERT_NE(provider, nullptr);
    dlclose(importer);
    EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(provider, "provided"))(), 1);
}

TEST_IN_CHILD(Objects, WhatIsOpenedStaysOutOfTheGlobalScope) {
    void* const provider = open_as_program("libprovider.so");
    ASSERT_NE(provider, nullptr);
    EXPECT_EQ(dlsym(RTLD_DEFAULT, "provided"), nullptr);
    EXPECT_EQ(open_as_program("libprovider.so"), provider);
}

#ifndef HAVE_ENTRY_PATCHES
TEST(Entries, ABuildWithoutADecoderSaysSo) {
    EXPECT_NE(reason(patch_entries({}, Jump::kNearest)).find("Zydis"), std::string::npos);
}
#endif

}  // namespace
}  // namespace mlc::hook

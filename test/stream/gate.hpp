// Holds GPU work back, so that a test can see what waits for it.
#pragma once

#include <chrono>
#include <thread>

#include "stream/fixture.hpp"

namespace mlc::test {

// Spins until the word is set, or for five seconds.
constexpr char kSpin[] = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .entry spin(.param .u64 word) {
    .reg .pred closed;
    .reg .u32 value;
    .reg .u64 address, now, deadline;
    ld.param.u64 address, [word];
    mov.u64 deadline, %globaltimer;
    add.u64 deadline, deadline, 5000000000;
again:
    ld.volatile.u32 value, [address];
    mov.u64 now, %globaltimer;
    setp.eq.u32 closed, value, 0;
    setp.lt.and.u64 closed, now, deadline, closed;
    @closed bra again;
    ret;
})";

// Holds a stream back until it is opened.
class Gate {
  public:
    explicit Gate(Stream stream) {
        static std::uint32_t* next = [] {
            std::uint32_t* words = nullptr;
            drive("cuMemHostAlloc", &words, std::size_t{4096}, /*portable and mapped*/ 3U);
            return words;
        }();
        word_ = next++;
        *word_ = 0;
        if (SIM(calls) != nullptr) {
            drive("cuStreamWaitValue32_v2", stream, word_, 1U, 0U);
        } else {
            void* arguments[] = {&word_};
            drive("cuLaunchKernel", kernel(), 1, 1, 1, 1, 1, 1, 0, stream, +arguments, Handle{});
        }
    }
    ~Gate() { open(); }

    void open() const { __atomic_store_n(word_, 1, __ATOMIC_RELEASE); }

    // Runs `waits`, which must block. The gate opens after long enough for it to return if it does
    // not; a slow machine can only make a broken wait pass.
    void open_during(const std::function<void()>& waits) const {
        const std::jthread opener([this] {
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
            open();
        });
        waits();
    }

  private:
    static Handle kernel() {
        static const Handle function = [] {
            Handle module = nullptr, found = nullptr;
            drive("cuModuleLoadData", &module, +kSpin);
            drive("cuModuleGetFunction", &found, module, +"spin");
            return found;
        }();
        return function;
    }

    std::uint32_t* word_;
};

enum Value : std::uint32_t { kUnwritten, kFirst, kSecond };

// Adds two streams and a device word to a fixture that derives from Streams.
template <class Base>
class GatedStreams : public Base {
  protected:
    // The driver may load its own kernels at their first use, and wait for the device to do so.
    GatedStreams() {
        Base::write(word, kUnwritten, side);
        Base::read(word, side);
        mlc_marker_t marker{};
        EXPECT_OK(mlc_marker_record_stream(side, &marker));
        EXPECT_OK(mlc_marker_destroy(marker));
    }

    // What `other` reads of a late write, once `wait` has returned.
    std::uint32_t read_after(const std::function<void()>& wait) {
        Base::write(word, kUnwritten, side);
        drive("cuStreamSynchronize", side);
        const Gate gate(side);
        Base::write(word, kFirst, side);
        if (!wait) return Base::read(word, other);
        std::uint32_t seen = 0;
        gate.open_during([&] {
            wait();
            seen = Base::read(word, other);
        });
        return seen;
    }

    const Stream side = Base::make_stream();
    const Stream other = Base::make_stream();
    void* const word = as_pointer(Base::allocate(4));
};

}  // namespace mlc::test

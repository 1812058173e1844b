// Tells whether an answer from the driver can still be trusted by the time it is to be kept. Had
// its buffer been freed meanwhile, the record would outlive it for ever.
#pragma once

#include <cstdint>

#include "base/shared.hpp"
#include "base/state_lock.hpp"

namespace mlc::cuda {

class alignas(kCacheLine) Changes {
  public:
    // One that is over at once: a record has come, gone or become a tombstone.
    void note() MLC_REQUIRES(state_lock) { count_.store(count_.load() + 1); }

    // One that lasts: a call of the driver's that may free what has no tombstone.
    void begin() MLC_REQUIRES(state_lock) {
        begun_.store(begun_.load() + 1);
        note();
    }
    void end() MLC_REQUIRES(state_lock) { ended_.store(ended_.load() + 1); }

    // To be taken before the driver is asked.
    class Quiet {
      public:
        explicit Quiet(const Changes& watched)
            : changes_(watched), count_(watched.count_.load()), ended_(watched.ended_.load()) {}

        bool unbroken() const MLC_REQUIRES(state_lock) {
            return changes_.count_.load() == count_ && changes_.begun_.load() == ended_;
        }

      private:
        const Changes& changes_;
        std::uint64_t count_;
        std::uint64_t ended_;
    };

  private:
    Shared<std::uint64_t> count_;
    Shared<std::uint64_t> begun_;
    Shared<std::uint64_t> ended_;
};

inline constinit Changes changes;

}  // namespace mlc::cuda

#pragma once

#include "cache/records.hpp"
#include "cuda/describe.hpp"

namespace mlc::cuda {

// Names an allocation while the lock is released, during which its record may go and be reused.
class Identity {
  public:
    explicit Identity(const cache::Record& record)
        : base_(record.range().begin), id_(record.id()) {}

    cache::Record* record() const MLC_REQUIRES(state_lock) {
        cache::Record* found = cache::records.at(base_);
        return found != nullptr && found->id() == id_ ? found : nullptr;
    }

    // Releases the lock to ask. A driver that cannot answer has let go of everything.
    bool known_to_driver() const MLC_REQUIRES(state_lock) {
        state_lock.unlock();
        const bool known = id_at(base_) == id_;
        state_lock.lock();
        return known;
    }

  private:
    Address base_;
    std::uint64_t id_;
};

}  // namespace mlc::cuda

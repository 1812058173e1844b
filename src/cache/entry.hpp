// What an address map says of one cell of the address space, in a word that changes atomically.
#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "cache/arena.hpp"

namespace mlc::cache {

// The start of every object that an entry can point to. Constant while the object is linked.
class Extent {
  public:
    Address begin() const { return begin_.load(); }
    Range range() const { return {begin(), end_.load()}; }
    void set_range(Range range) {
        begin_.store(range.begin);
        end_.store(range.end);
    }

  private:
    Shared<Address> begin_;
    Shared<Address> end_;
};

// An entry is empty, or leads to a child with finer cells, or holds a value. A value is an object,
// a label from 1 to 7, or both; a label lets a reader tell a value from the rest in one test.
//
// A value is partial where its object covers only some of the cell. The rest of such a cell is
// empty, and the reader must check the object's range. That saves the children which an allocation
// of 1000 bytes would otherwise need to spell out its end.
class Entry {
  public:
    constexpr Entry() = default;

    static constexpr Entry labelled(unsigned label) { return Entry(label); }
    static Entry of(const Extent& object, unsigned label) {
        return Entry(arena::offset_of(&object) | label);
    }
    static constexpr Entry leading_to(arena::Offset child) { return Entry(child | kChild); }

    bool empty() const { return bits_ == 0; }
    bool is_child() const { return (bits_ & kChild) != 0; }
    bool is_partial() const { return (bits_ & kPartial) != 0; }
    unsigned label() const { return bits_ & kLabel; }
    arena::Offset offset() const { return bits_ & ~arena::Offset{arena::kAlignment - 1}; }

    Entry partial(bool is) const { return Entry(is ? bits_ | kPartial : bits_ & ~kPartial); }

    arena::Offset child() const { return bits_ - kChild; }
    Shared<Entry>* children() const { return arena::at<Shared<Entry>>(child()); }
    template <class Object = Extent>
    Object& object() const {
        return *arena::at<Object>(offset());
    }

    friend constexpr bool operator==(Entry, Entry) = default;

  private:
    static constexpr std::uint32_t kLabel = 7;
    static constexpr std::uint32_t kPartial = 8;
    static constexpr std::uint32_t kChild = 16;

    constexpr explicit Entry(std::uint32_t bits) : bits_(bits) {}

    std::uint32_t bits_ = 0;
};

}  // namespace mlc::cache

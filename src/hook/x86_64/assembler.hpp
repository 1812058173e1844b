#pragma once

#include <cstring>
#include <initializer_list>

#include "hook/x86_64/instruction.hpp"

namespace mlc::hook::arch {

// Writes the few instructions that stubs are made of, for a given address.
class Assembler {
  public:
    Assembler(std::span<std::uint8_t> buffer, Address address)
        : buffer_(buffer), address_(address) {}

    std::size_t size() const { return size_; }
    Address here() const { return address_ + size_; }
    bool overflowed() const { return size_ > buffer_.size(); }

    void copy(Bytes bytes) {
        for (const std::uint8_t byte : bytes) {
            if (size_ < buffer_.size()) buffer_[size_] = byte;
            ++size_;
        }
    }
    void emit(std::initializer_list<unsigned> bytes) {
        for (const unsigned byte : bytes) number(static_cast<std::uint8_t>(byte));
    }
    template <class Number>
    void number(Number value) {
        std::uint8_t bytes[sizeof value];
        std::memcpy(bytes, &value, sizeof value);
        copy(bytes);
    }

    // The operand by which an instruction of `length` bytes that begins here names `target`.
    std::optional<std::int32_t> displacement(Address target, std::size_t length) const {
        const auto wide = static_cast<std::int64_t>(target - (here() + length));
        if (wide != static_cast<std::int32_t>(wide)) return std::nullopt;
        return static_cast<std::int32_t>(wide);
    }

    // None of the branches touches a register or the flags.
    void far_jump(Address target) {
        emit({0xff, 0x25, 0, 0, 0, 0});  // jmp [rip]
        number(target);
    }
    void jump(Address target) {
        if (!near_branch({0xe9}, target)) far_jump(target);
    }
    void jump_if(unsigned condition, Address target) {
        if (near_branch({0x0f, 0x80 | condition}, target)) return;
        emit({0x70 | (condition ^ 1), 14});  // on the opposite condition, over the jump
        far_jump(target);
    }
    void call(Address target) {
        if (near_branch({0xe8}, target)) return;
        emit({0xff, 0x15, 2, 0, 0, 0, 0xeb, 8});  // call [rip+2]; jmp over the address
        number(target);
    }

  private:
    bool near_branch(std::initializer_list<unsigned> opcode, Address target) {
        const std::optional<std::int32_t> operand = displacement(target, opcode.size() + 4);
        if (!operand) return false;
        emit(opcode);
        number(*operand);
        return true;
    }

    std::span<std::uint8_t> buffer_;
    Address address_;
    std::size_t size_ = 0;
};

}  // namespace mlc::hook::arch

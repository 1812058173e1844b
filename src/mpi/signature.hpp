// What each argument of an MPI call is for, read from a string with a letter for each:
//
//     <  a buffer that the call reads     n  its count      N  its counts    D  its displacements
//     >  one that it writes               t  its datatype   T  its datatypes
//     =  one that it reads and writes     z  the size of a buffer of packed bytes
//
//     d  the destination, target or root  g  its tag        s  the source    h  its tag
//     c  the communicator   w  the window   f  the file     o  the operator  m  the message
//     p  the position in packed bytes     x  their representation
//     S  the status         R  the request                  -  anything else
//
// A count or a datatype belongs to each earlier buffer that has no datatype yet.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace mlc::mpi {

// The place of an argument, if the call has it.
struct Slot {
    std::int8_t index = -1;

    constexpr explicit operator bool() const { return index >= 0; }
};

struct BufferSlots {
    Slot address, count, counts, displacements, type, types, packed_size;
    bool is_read = false;
    bool is_written = false;
};

struct Signature {
    static constexpr std::size_t kMostBuffers = 3;
    static constexpr std::size_t kMostArguments = 13;

    constexpr Signature() = default;
    constexpr explicit Signature(std::string_view letters) {
        for (const char letter : letters) add(letter);
    }

    constexpr void add(char letter) {
        const Slot slot{static_cast<std::int8_t>(arguments++)};
        switch (letter) {
            case '<':
            case '>':
            case '=':
                buffers[buffer_count++] = {
                    .address = slot, .is_read = letter != '>', .is_written = letter != '<'};
                break;
            case 'n': describe(&BufferSlots::count, slot); break;
            case 'N': describe(&BufferSlots::counts, slot); break;
            case 'D': describe(&BufferSlots::displacements, slot); break;
            case 't': describe(&BufferSlots::type, slot); break;
            case 'T': describe(&BufferSlots::types, slot); break;
            case 'z': describe(&BufferSlots::packed_size, slot); break;
            case 'd': destination = slot; break;
            case 'g': send_tag = slot; break;
            case 's': source = slot; break;
            case 'h': receive_tag = slot; break;
            case 'c': communicator = slot; break;
            case 'w': window = slot; break;
            case 'f': file = slot; break;
            case 'o': op = slot; break;
            case 'm': message = slot; break;
            case 'p': position = slot; break;
            case 'x': representation = slot; break;
            case 'S': status = slot; break;
            case 'R': request = slot; break;
            default: break;
        }
    }

    constexpr void describe(Slot BufferSlots::*what, Slot slot) {
        for (std::size_t index = 0; index < buffer_count; ++index) {
            BufferSlots& buffer = buffers[index];
            if (!buffer.type && !buffer.types && !buffer.packed_size) buffer.*what = slot;
        }
    }

    constexpr std::span<const BufferSlots> used_buffers() const {
        return {buffers.data(), buffer_count};
    }

    std::array<BufferSlots, kMostBuffers> buffers{};
    std::uint8_t buffer_count = 0;
    std::uint8_t arguments = 0;
    Slot destination, send_tag, source, receive_tag, communicator, window, file, op, message;
    Slot position, representation, status, request;
};

}  // namespace mlc::mpi

#include "hook/x86_64/code_writer.hpp"

#include <pthread.h>

#include <csignal>
#include <cstring>

#include "base/assert.hpp"
#include "hook/sync_cores.hpp"

namespace mlc::hook::arch {
namespace {

constexpr std::uint16_t kJumpToSelf = 0xfeeb;

// One store instruction, whatever the alignment, which sanitizers do not see.
template <class Word>
void store(Address address, Word word) {
    asm volatile("mov %1, (%0)" : : "r"(address), "r"(word) : "memory");
}

void store_within_word(Address address, Bytes bytes) {
    const Address aligned = align_down(address, sizeof(std::uint64_t));
    MLC_ASSERT(address + bytes.size() <= aligned + sizeof(std::uint64_t));
    std::uint64_t word = 0;
    std::memcpy(&word, pointer_to(aligned), sizeof word);
    std::memcpy(reinterpret_cast<std::uint8_t*>(&word) + (address - aligned), bytes.data(),
                bytes.size());
    store(aligned, word);
}

// Threads that arrive spin on the first two bytes while the others change. This thread would spin
// forever, so it runs no signal handler meanwhile.
void store_behind_guard(Address address, Bytes bytes) {
    MLC_ASSERT(bytes.size() >= sizeof kJumpToSelf);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    std::uint16_t head = 0;
    std::memcpy(&head, bytes.data(), sizeof head);
    store(address, kJumpToSelf);
    synchronise_cores();
    for (std::size_t index = sizeof head; index < bytes.size(); ++index) {
        store(address + index, bytes[index]);
    }
    synchronise_cores();
    store(address, head);

    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// Valgrind would go on running its translation of the old code. This sequence is a request to
// Valgrind, and does nothing on a real processor.
void discard_translations(Range code) {
    constexpr std::uint64_t kDiscardTranslations = 0x1002;
    const std::uint64_t request[6] = {kDiscardTranslations, code.begin, code.length()};
    std::uint64_t reply = 0;
    asm volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi; xchg %%rbx, %%rbx"
                 : "+d"(reply)
                 : "a"(request)
                 : "cc", "memory");
}

}  // namespace

std::optional<Text> CodeWriter::prepare() {
    if (!edits_.complete()) return Text::format("out of memory");
    for (const Edit& edit : edits_) pages_.add(edit.range);
    return pages_.open();
}

std::optional<Text> CodeWriter::commit() {
    for (const Edit& edit : edits_) {
        const Address address = edit.range.begin;
        const Bytes bytes(edit.bytes.data(), edit.range.length());
        if (address % sizeof(std::uint64_t) + bytes.size() <= sizeof(std::uint64_t)) {
            store_within_word(address, bytes);
        } else {
            store_behind_guard(address, bytes);
        }
        discard_translations(edit.range);
    }
    return std::nullopt;
}

}  // namespace mlc::hook::arch

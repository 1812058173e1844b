#include "mpi/reductions.hpp"

#include "base/log.hpp"
#include "mpi/errors.hpp"
#include "mpi/front.hpp"
#include "mpi/local_copies.hpp"
#include "mpi/operators.hpp"
#include "mpi/waits.hpp"
#include "report/collector.hpp"
#include "report/span.hpp"
#include "team/one_pass.hpp"
#include "transfer/reduction.hpp"
#include "transfer/turns.hpp"

namespace mlc::mpi {
namespace {

using team::Outcome, transfer::Gpu, transfer::kernel::Arithmetic;

// A reduction's two buffers, which are one in place. The output may be unused.
struct Operands {
    const Buffer& input;
    const Buffer& output;
};

Range bytes_of(const Buffer& buffer) { return Range::at(buffer.parts()[0].base, buffer.size); }

// Null unless one GPU's kernel should serve the call. The MPI reports buffers that overlap.
Gpu* gpu_of(const Call& call, Operands operands) {
    const auto& [input, output] = operands;
    if (!suits_a_kernel(input) ||
        !route::suits_reducing_kernel(call.entry.use, input.size, transfer::takes_turns(),
                                      abilities())) {
        return nullptr;
    }
    Gpu* const gpu = transfer::gpu_for(input.allocation);
    if (&output == &input || output.is_unused) return gpu;
    const bool is_alike = suits_a_kernel(output) && !bytes_of(input).overlaps(bytes_of(output)) &&
                          transfer::gpu_for(output.allocation) == gpu;
    return is_alike ? gpu : nullptr;
}

void follow_default_stream(const Call& call, Gpu& gpu, Operands operands) {
    stack::Patience patience = patience_for(operands.input, call.entry.use);
    if (!operands.output.is_unused)
        patience = std::max(patience, patience_for(operands.output, call.entry.use));
    if (patience != stack::Patience::zero()) wait_for_default_stream(gpu, {}, patience);
}

team::Operand operand_of(const Buffer& buffer) {
    if (buffer.is_unused) return {};
    const bool repays_mapping = buffer.memory == route::Memory::kEstablished &&
                                buffer.age == Age::kEstablished &&
                                transfer::range_of(buffer.allocation).contains(bytes_of(buffer));
    return {bytes_of(buffer).begin, repays_mapping ? &buffer.allocation : nullptr};
}

bool is_managed(const Buffer& buffer) { return buffer.allocation.kind == MLC_KIND_MANAGED; }

Outcome reduce_among_ranks(const Call& call, Gpu& gpu, Arithmetic arithmetic, Operands operands,
                           const Vote& vote) {
    const auto& [input, output] = operands;
    const Slot root = call.signature().destination;
    const bool gets_result = !root || call.integer(root) == static_cast<int>(vote.team()->rank());
    const Range wanted = gets_result ? vote.own_part() : Range{};
    if (output.is_unused && !wanted.empty()) return Outcome::kDeclined;  // it is MPI_IN_PLACE
    follow_default_stream(call, gpu, operands);
    const Outcome outcome =
        team::reduce(*vote.team(), {gpu, arithmetic, vote.size(), wanted, operand_of(input),
                                    operand_of(output), is_managed(output)});
    if (outcome == Outcome::kDone && report::is_collecting())
        report::record_hop(bytes_of(input).begin, input.size, report::Path::kIpc, true);
    return outcome;
}

Outcome reduce_locally(const Call& call, Gpu& gpu, Arithmetic arithmetic, Operands operands) {
    const auto& [input, output] = operands;
    const auto progress =
        transfer::Staging::take(&gpu, transfer::Place::kDevice, transfer::kernel::kProgressBytes);
    if (!progress || output.is_unused || &input == &output) return Outcome::kDeclined;
    follow_default_stream(call, gpu, operands);
    const bool is_done =
        transfer::reduce(gpu, {.header = {.writes_beyond_gpu = is_managed(output)},
                               .end = input.size,
                               .progress = progress.address(),
                               .token = transfer::new_token(),
                               .source_count = 2,
                               .target_count = 1,
                               .arithmetic = arithmetic,
                               .sources = {bytes_of(input).begin, bytes_of(output).begin},
                               .targets = {bytes_of(output).begin}});
    return is_done ? Outcome::kDone : Outcome::kFailed;
}

Outcome reduce_alone(const Call& call, Operands operands) {
    const auto& [input, output] = operands;
    const bool is_done = &input == &output || copy_on_gpu(input, output, call.entry.use);
    return is_done ? Outcome::kDone : Outcome::kDeclined;
}

}  // namespace

std::optional<int> reduce_on_gpu(const Call& call, Operation& operation, const Vote& vote) {
    const Signature& signature = call.signature();
    if (!signature.op || signature.window || call.entry.form != kBlocking ||
        call.entry.pattern == Pattern::kExscan)
        return std::nullopt;
    const bool is_local = !signature.communicator;
    const Buffer& output = operation.hops()[1].buffer;
    const bool is_in_place = call[signature.buffers[0].address] == abi.in_place;
    const Operands operands{is_in_place ? output : operation.hops()[0].buffer, output};
    if (!is_local && vote.team() == nullptr && !Group(call).has_one_rank()) return std::nullopt;

    Gpu* const gpu = gpu_of(call, operands);
    const std::optional<Arithmetic> arithmetic =
        gpu != nullptr
            ? arithmetic_of(call.handle(signature.op), call.handle(signature.buffers[0].type))
            : std::nullopt;
    if (!arithmetic) return std::nullopt;
    const report::Span span("one pass");
    const Outcome outcome = is_local ? reduce_locally(call, *gpu, *arithmetic, operands)
                            : vote.team() != nullptr
                                ? reduce_among_ranks(call, *gpu, *arithmetic, operands, vote)
                                : reduce_alone(call, operands);
    if (outcome == Outcome::kDeclined) return std::nullopt;
    MLC_DEBUG_LOG("mpi: MPI_%s: one pass, %zu bytes at %p", call.entry.name.data(),
                  operands.input.size, pointer_to(bytes_of(operands.input).begin));
    if (outcome == Outcome::kDone) return kSuccess;
    return raise_error(call, abi.error_class.other,
                       "the CUDA driver failed in a rank's part of the reduction");
}

}  // namespace mlc::mpi

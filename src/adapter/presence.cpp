#include "adapter/presence.hpp"

#include <atomic>
#include <string_view>

#include "adapter/outcome.hpp"
#include "hook/interpose/symbols.hpp"

namespace mlc::adapter {
namespace {

using hook::LoadOrder;
using stack::Status;

bool any_holds(Software software, LoadOrder::Objects objects) {
    return std::ranges::any_of(objects,
                               [&](const hook::Object& object) { return holds(software, object); });
}

// The MPICH adapter redirects slots, and UCX calls its plugin. The others must come first.
bool is_served_from_behind(Software software, const LoadOrder& order) {
    const auto is_our_plugin = [&](const hook::Object& object) {
        return object.soname() != nullptr &&
               std::string_view(object.soname()) == "libucm_cuda.so.0" &&
               object.depends_on(*order.self, "");
    };
    return software == Software::kMpich ||
           (software == Software::kUcx && std::ranges::any_of(order.all, is_our_plugin));
}

const char* why_idle(Software software) {
    if (software == Software::kUcx) return "UCX was not asked about any memory";
    return software == Software::kMpich ? "MPICH did not start a shared CUDA runtime"
                                        : "Open MPI was not initialised";
}

}  // namespace

Presence::Presence(const LoadOrder& order) {
    for (const Software software : stack::kAllSoftware) {
        for (const hook::Object& object : order.fresh) {
            if (&object == order.self || !holds(software, object)) continue;
            const bool is_ahead = &object < order.self && !is_served_from_behind(software, order);
            places_[static_cast<std::size_t>(software)] = is_ahead ? Place::kAhead : Place::kBehind;
        }
    }
    has_unknown_mpi_ = LoadOrder::any_defines(order.fresh, "PMPI_Init") &&
                       !order.another_defines("ompi_mpi_comm_world") &&
                       !any_holds(Software::kMpich, order.all);
}

void Presence::report(const char* obstacle, mlc_log_level_t level) const {
    static constinit std::array<std::atomic<bool>, stack::kAllSoftware.size()> was_seen{};
    for (const Software software : stack::kAllSoftware) {
        const auto index = static_cast<std::size_t>(software);
        if (places_[index] == Place::kAbsent) {
            report_presence(software, Status::kAbsent, "not loaded");
        } else if (was_seen[index].exchange(true) || has_outcome(software)) {
            continue;
        } else if (places_[index] == Place::kAhead) {
            Decision{software}.leave_alone("it was loaded ahead of the adapter",
                                           Status::kLoadedAhead);
        } else if (obstacle != nullptr) {
            report_outcome(software, Status::kUnreached,
                           Text::format("%s did not reach the adapter: %s",
                                        traits_of(software).name, obstacle),
                           level);
        } else {
            report_presence(software, Status::kIdle, why_idle(software));
        }
    }
    if (has_unknown_mpi_) {
        log(MLC_LOG_INFO, "this MPI is left alone: it is not Open MPI, nor of MPICH's family");
    }
}

bool holds(Software software, const hook::Object& object) {
    return stack::holds(software,
                        [&](const char* name) { return object.definition_of(name) != nullptr; });
}

bool holds(Software software, void* library) {
    return stack::holds(
        software, [&](const char* name) { return hook::find_symbol(library, name) != nullptr; });
}

bool has_software_ahead(const LoadOrder& order) {
    return std::ranges::any_of(
        stack::kAllSoftware, [&](Software software) { return any_holds(software, order.ahead()); });
}

}  // namespace mlc::adapter

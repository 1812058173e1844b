#include "adapter/presence.hpp"

#include <atomic>
#include <string_view>

#include "adapter/core_access.hpp"

namespace mlc::adapter {
namespace {

bool never(const LoadOrder& /*order*/) { return false; }
bool always(const LoadOrder& /*order*/) { return true; }

bool has_ucx_plugin(const LoadOrder& order) {
    return std::ranges::any_of(order.all, [&](const hook::Object& object) {
        return object.soname() != nullptr &&
               std::string_view(object.soname()) == "libucm_cuda.so.0" &&
               object.depends_on(*order.self, "");
    });
}

struct Software {
    const char* adapter;
    const char* name;
    const char* mark;               // a function that its library defines
    const char* with = nullptr;     // a variable that the process has, or lacks: the program may
    const char* without = nullptr;  // hold the copy that is in use
    const char* unused;
    bool (*is_served_from_behind)(const LoadOrder&) = never;
};
constexpr std::array<Software, 4> kSoftware{{
    {.adapter = "ompi",
     .name = "Open MPI",
     .mark = "opal_init",
     .with = "opal_accelerator",
     .unused = "Open MPI was not initialised"},
    {.adapter = "ompi4",
     .name = "Open MPI",
     .mark = "opal_init",
     .without = "opal_accelerator",
     .unused = "Open MPI was not initialised"},
    {.adapter = "mpich",
     .name = "MPICH",
     .mark = "MPIR_Dup_fn",
     .unused = "MPICH did not start a shared CUDA runtime",
     .is_served_from_behind = always},
    {.adapter = "ucx",
     .name = "UCX",
     .mark = "ucm_set_event_handler",
     .unused = "UCX was not asked about any memory",
     .is_served_from_behind = has_ucx_plugin},
}};

// The text report leaves out a row that says this.
constexpr const char* kNotLoaded = "not loaded";

enum class Said { kNothing, kAbsent, kPresent, kOutcome };
constinit std::array<std::atomic<Said>, kSoftware.size()> said{};

bool advance(std::size_t index, Said to) {
    for (Said now = said[index].load(); now < to;) {
        if (said[index].compare_exchange_weak(now, to)) return true;
    }
    return false;
}

}  // namespace

Presence::Presence(const LoadOrder& order) {
    static_assert(std::tuple_size_v<decltype(places_)> == kSoftware.size());
    for (std::size_t index = 0; index < kSoftware.size(); ++index) {
        const Software& software = kSoftware[index];
        for (const hook::Object& object : order.fresh) {
            if (&object == order.self || object.definition_of(software.mark) == nullptr ||
                (software.with != nullptr && !order.another_defines(software.with)) ||
                (software.without != nullptr && order.another_defines(software.without))) {
                continue;
            }
            const bool is_ahead = &object < order.self && !software.is_served_from_behind(order);
            places_[index] = is_ahead ? Place::kAhead : Place::kBehind;
        }
    }
    has_unknown_mpi_ = LoadOrder::any_defines(order.fresh, "PMPI_Init") &&
                       !order.another_defines("ompi_mpi_comm_world") &&
                       !order.another_defines("MPIR_Dup_fn");
}

void Presence::report(const char* obstacle, mlc_log_level_t level) const {
    for (std::size_t index = 0; index < kSoftware.size(); ++index) {
        const Software& software = kSoftware[index];
        if (places_[index] == Place::kAbsent) {
            if (advance(index, Said::kAbsent)) mlc_report_adapter(software.adapter, 0, kNotLoaded);
        } else if (!advance(index, Said::kPresent)) {
            continue;
        } else if (places_[index] == Place::kAhead) {
            report_outcome({software.adapter, false},
                           "%s is left alone: it was loaded ahead of the adapter", software.name);
        } else if (obstacle != nullptr) {
            report_outcome({software.adapter, false, level}, "%s did not reach the adapter: %s",
                           software.name, obstacle);
        } else {
            mlc_report_adapter(software.adapter, 0, software.unused);
        }
    }
    if (has_unknown_mpi_) {
        mlc_log(MLC_LOG_INFO, "this MPI is left alone: it is not Open MPI, nor of MPICH's family");
    }
}

bool has_software_ahead(const LoadOrder& order) {
    return std::ranges::any_of(kSoftware, [&](const Software& software) {
        return LoadOrder::any_defines(order.ahead(), software.mark);
    });
}

void note_outcome(const char* adapter) {
    for (std::size_t index = 0; index < kSoftware.size(); ++index) {
        if (std::string_view(kSoftware[index].adapter) == adapter) advance(index, Said::kOutcome);
    }
}

}  // namespace mlc::adapter

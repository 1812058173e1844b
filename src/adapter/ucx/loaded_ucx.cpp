#include "adapter/ucx/loaded_ucx.hpp"

#include <algorithm>
#include <array>

#include "adapter/core_access.hpp"
#include "adapter/symbols.hpp"
#include "memlocus.h"

namespace mlc::adapter::ucx {
namespace {

Link* installers() {
    return static_cast<Link*>(
        find_variable(loaded_library("libucm.so.0"), "ucm_event_installer_list"));
}

}  // namespace

std::optional<Library> find_library() {
    Library ucx;
    void (*get_version)(unsigned*, unsigned*, unsigned*) = nullptr;
    void* ucp = loaded_library("libucp.so.0");
    if (!bind(ucp, "ucp_get_version", get_version)) {
        report_outcome({"ucx", false, MLC_LOG_DIAG},
                       "UCX is left alone: without libucp its version cannot be told");
        return std::nullopt;
    }
    unsigned release = 0;
    get_version(&ucx.major, &ucx.minor, &release);

    const std::optional<Layout> layout = layout_of(ucx.major, ucx.minor);
    if (!layout || installers() == nullptr || !bind(ucp, "ucm_event_enter", ucx.enter) ||
        !bind(ucp, "ucm_event_leave", ucx.leave) ||
        !bind(ucp, "ucm_event_dispatch", ucx.dispatch) ||
        !bind(ucp, "ucm_set_external_event", ucx.set_external)) {
        report_outcome({"ucx", false, MLC_LOG_WARN},
                       "UCX %u.%u is left alone: the adapter knows stock 1.13 to 1.22", ucx.major,
                       ucx.minor);
        return std::nullopt;
    }
    ucx.layout = *layout;
    return ucx;
}

bool serves_other_gpus() {
    constexpr std::array kModules{"libuct_rocm.so.0", "libucm_rocm.so.0", "libuct_ze.so.0",
                                  "libucm_ze.so.0", "libuct_gaudi.so.0"};
    return std::ranges::any_of(kModules,
                               [](const char* name) { return loaded_library(name) != nullptr; });
}

void add_installer(Installer& installer) {
    Link* head = installers();
    if (head == nullptr || installer.link.next != nullptr) return;
    installer.link = {head, head->next};
    head->next->previous = &installer.link;
    head->next = &installer.link;
}

}  // namespace mlc::adapter::ucx

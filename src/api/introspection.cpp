#include <optional>

#include "api/sized.hpp"
#include "base/log.hpp"
#include "base/options.hpp"
#include "cuda/attach.hpp"
#include "cuda/install.hpp"
#include "cuda/mode.hpp"
#include "memlocus.h"

namespace {

template <class Item>
mlc_status_t give(const std::optional<Item>& item, Item* out) {
    if (!mlc::api::is_sized(out)) return MLC_ERR_INVALID_ARGUMENT;
    if (!item) return MLC_ERR_NO_MORE;
    mlc::api::copy_out(*item, out);
    return MLC_OK;
}

}  // namespace

mlc_status_t mlc_state_get(mlc_state_t* state) {
    mlc::cuda::attach_if_driver_arrived();
    const mlc::cuda::Driver* cuda = mlc::cuda::driver();
    const mlc::cuda::Mode mode = mlc::cuda::mode();
    return give<mlc_state_t>(mlc_state_t{.mode = mode.name(),
                                         .reason = mlc::cuda::mode_reason(),
                                         .driver_path = cuda != nullptr ? cuda->path() : nullptr,
                                         .driver_version = cuda != nullptr ? cuda->version() : 0,
                                         .hooks = mode.hooks_in_force()},
                             state);
}

mlc_status_t mlc_hook_get(size_t index, mlc_hook_t* hook) {
    return give(mlc::cuda::hook_report(index), hook);
}

mlc_status_t mlc_setting_get(size_t index, mlc_setting_t* setting) {
    return give(mlc::setting(index), setting);
}

void mlc_log(mlc_log_level_t level, const char* format, ...) {
    if (format == nullptr) return;
    mlc::options();
    va_list arguments;
    va_start(arguments, format);
    mlc::vlog(level, format, arguments);
    va_end(arguments);
}

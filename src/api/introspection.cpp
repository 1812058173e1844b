#include <optional>

#include "api/sized.hpp"
#include "base/log.hpp"
#include "config/options.hpp"
#include "cuda/attach.hpp"
#include "cuda/hooks/install.hpp"
#include "memlocus.h"

namespace {

template <class Item>
mlc_status_t copy_item_out(const std::optional<Item>& item, Item* out) {
    if (!mlc::api::is_sized(out)) return MLC_ERR_INVALID_ARGUMENT;
    if (!item) return MLC_ERR_NO_MORE;
    mlc::api::copy_out(*item, out);
    return MLC_OK;
}

}  // namespace

mlc_status_t mlc_state_get(mlc_state_t* state) {
    return copy_item_out<mlc_state_t>(mlc::cuda::state(), state);
}

mlc_status_t mlc_hook_get(size_t index, mlc_hook_t* hook) {
    return copy_item_out(mlc::cuda::hook_report(index), hook);
}

mlc_status_t mlc_setting_get(size_t index, mlc_setting_t* setting) {
    return copy_item_out(mlc::setting(index), setting);
}

void mlc_log(mlc_log_level_t level, const char* format, ...) {
    if (format == nullptr) return;
    mlc::options();
    va_list arguments;
    va_start(arguments, format);
    mlc::vlog(level, format, arguments);
    va_end(arguments);
}

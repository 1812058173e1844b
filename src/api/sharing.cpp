#include "base/log.hpp"
#include "base/os.hpp"
#include "cuda/attach.hpp"
#include "hook/object_refs.hpp"
#include "memlocus.h"
#include "share/exports.hpp"
#include "share/openings.hpp"

namespace {

using mlc::share::Error;

// Revocation needs the hooks, and so does a wait for a context that is safe beside a capture.
void attach_once() {
    static constinit std::atomic<bool> attached{false};
    if (attached.load(std::memory_order_acquire)) return;
    mlc::cuda::attach();
    // Even with no hooks, the thread will run in this object, which may be somebody's plugin.
    mlc::hook::ObjectRefs::containing(&attached).keep_first();
    attached.store(true, std::memory_order_release);
}

[[gnu::noinline]] void log_failure(const char* action, const Error& error) {
    mlc::log(MLC_LOG_DIAG, "cannot %s: %s", action, error.to_text().c_str());
}

// Leaves errno alone, unless the status is MLC_ERR_IO.
template <class Work>
mlc_status_t attempt(const char* action, const Work& work) {
    Error error;
    {
        const mlc::os::KeepErrno keep_errno;
        attach_once();
        error = work();
        if (error) log_failure(action, error);
    }
    if (error.status == MLC_ERR_IO) errno = error.system_error;
    return error.status;
}

}  // namespace

mlc_status_t mlc_share_export(const void* ptr, size_t length, mlc_token_t* token) {
    if (token == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    const mlc::Range range = mlc::Range::at(mlc::address_of(ptr), length);
    if (ptr == nullptr) return MLC_ERR_RANGE_NULL;
    if (length == 0) return MLC_ERR_RANGE_EMPTY;
    if (range.empty()) return MLC_ERR_RANGE_WRAPS;
    return attempt("export memory", [&] {
        mlc::share::Token made;
        const Error error = mlc::share::export_range(range, made);
        if (!error) *token = mlc::share::encode(made);
        return error;
    });
}

mlc_status_t mlc_share_open(const mlc_token_t* token, void** ptr) {
    if (token == nullptr || ptr == nullptr) return MLC_ERR_INVALID_ARGUMENT;
    return attempt("open a token", [&] {
        const std::optional<mlc::share::Token> decoded = mlc::share::decode(*token);
        if (!decoded) return Error{MLC_ERR_INVALID_ARGUMENT, "it is damaged, or is not a token"};
        mlc::Address address = 0;
        const Error error = mlc::share::open(*decoded, address);
        if (!error) *ptr = mlc::pointer_to(address);
        return error;
    });
}

mlc_status_t mlc_share_close(void* ptr) {
    return attempt("close shared memory", [&] { return mlc::share::close(mlc::address_of(ptr)); });
}

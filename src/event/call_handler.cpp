#include "event/call_handler.hpp"

#include <pthread.h>
#include <unwind.h>

#include <cstdlib>

#include "base/log.hpp"

// The unwinder calls this for call_handler's frame when it finds no `catch` below it. It does what
// `noexcept` would, but needs no C++ runtime. pthread_exit unwinds by force, and is let through.
extern "C" [[gnu::used, gnu::visibility("hidden")]] _Unwind_Reason_Code mlc_stop_exception(
    int /*version*/, _Unwind_Action actions) {
    if ((actions & _UA_FORCE_UNWIND) != 0) return _URC_CONTINUE_UNWIND;
    mlc::log(MLC_LOG_FATAL, "an event handler threw an exception, which no handler may do");
    std::abort();
}

namespace mlc::event {

[[gnu::noinline]] void call_handler(mlc_handler_t handler, const mlc_event_t& event, void* arg) {
#ifdef __GCC_HAVE_DWARF2_CFI_ASM  // without unwind tables, an exception ends the process anyway
    asm(".cfi_personality 0x1b, mlc_stop_exception");  // 0x1b: a 32-bit relative address
#endif
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    handler(&event, arg);
    pthread_setcancelstate(cancel_state, nullptr);
}

}  // namespace mlc::event

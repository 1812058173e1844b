#include "mpi/errors.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "mpi/pmpi.hpp"

namespace mlc::mpi {
namespace {

// Not every MPI's handler prints the text of an added code, so it is logged too.
int raise(const Function<Handle, int>& call_handler, Handle object, const char* call,
          int error_class, const char* cause) {
    const Text text = Text::format("MPI_%s: %s", call, cause);
    log(MLC_LOG_ERROR, "%s", text.c_str());
    int code = error_class;
    if (pmpi.Add_error_code(error_class, &code) == kSuccess)
        pmpi.Add_error_string(code, text.c_str());
    call_handler(object, code);
    return code;
}

}  // namespace

int raise_on_communicator(Handle communicator, const char* call, int error_class,
                          const char* cause) {
    return raise(pmpi.Comm_call_errhandler, communicator, call, error_class, cause);
}

int raise_on_window(Handle window, const char* call, int error_class, const char* cause) {
    return raise(pmpi.Win_call_errhandler, window, call, error_class, cause);
}

int raise_error(const Call& call, int error_class, const char* cause) {
    const Signature& signature = call.signature();
    const char* const name = call.entry.name.data();
    if (signature.window)
        return raise_on_window(call.handle(signature.window), name, error_class, cause);
    if (signature.file)
        return raise(pmpi.File_call_errhandler, call[signature.file], name, error_class, cause);
    return raise_on_communicator(
        signature.communicator ? call.handle(signature.communicator) : abi.self, name, error_class,
        cause);
}

}  // namespace mlc::mpi

#include "cuda/hooks/call_log.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/thread_id.hpp"

namespace mlc::cuda {

void log_call(const char* name, std::initializer_list<LoggedArgument> arguments) {
    Text list;
    for (const LoggedArgument& argument : arguments) {
        const char* comma = list.empty() ? "" : ", ";
        list = argument ? Text::format("%s%s%#lx", list.c_str(), comma, *argument)
                        : Text::format("%s%s{...}", list.c_str(), comma);
    }
    log(MLC_LOG_DEBUG, "%s(%s) on thread %d", name, list.c_str(), thread_id());
}

void log_return(const char* name, Result result) {
    log(MLC_LOG_DEBUG, "%s returns %d on thread %d", name, result, thread_id());
}

}  // namespace mlc::cuda

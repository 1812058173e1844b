#include "adapter/ompi/roll_call.hpp"

#include <cstdlib>

#include "hook/interpose/symbols.hpp"

namespace mlc::adapter::ompi {
namespace {

// The number changes if ever two releases of ours could not work together.
constexpr const char* kKey = "memlocus.smcuda.1";

// From the PMIx standard's ABI.
struct Value {
    std::uint16_t type = 1;  // bool
    std::array<std::uint64_t, 3> data{1};
};
struct Directive {
    std::array<char, 512> key;
    std::uint32_t flags;
    Value value;
};
struct Name {
    std::array<char, 256> job;
    std::uint32_t rank;
};
constexpr std::uint8_t kThisNode = 1;

struct Functions {
    int (*put)(std::uint8_t scope, const char* key, Value*);
    int (*get)(const Name*, const char* key, const Directive*, std::size_t count, Value**);
    int (*name_job)(char* name, std::uint32_t job);
};
constinit Functions call{};

}  // namespace

bool answer_roll_call(void* opal) {
    Value present;
    return hook::bind(opal, "PMIx_Put", call.put) && hook::bind(opal, "PMIx_Get", call.get) &&
           hook::bind(opal, "opal_pmix_convert_jobid", call.name_job) &&
           call.put(kThisNode, kKey, &present) == kSuccess;
}

bool has_answered(const Process& process) {
    static constexpr Directive kDoNotWait{.key = {"pmix.immediate"}};
    Name name{.rank = process.rank};
    Value* answer = nullptr;
    const bool found = call.name_job(name.job.data(), process.job) == kSuccess &&
                       call.get(&name, kKey, &kDoNotWait, 1, &answer) == kSuccess;
    std::free(answer);
    return found;
}

}  // namespace mlc::adapter::ompi

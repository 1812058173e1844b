// NVTX has no library. A profiler names its own in the environment, and that fills in the tables of
// each client. NVIDIA's headers do the client's part, but they come only with the toolkit.
#include "report/nvtx.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "base/text.hpp"

namespace mlc::report::nvtx {
namespace {

constexpr std::uint16_t kVersion = 3;

// A module's table has a pointer to the place of each function, between two nulls.
constexpr std::array<unsigned, 7> kFunctionsOfModule{0, 15, 8, 14, 6, 15, 6};
constexpr int kDomainModule = 5;
enum DomainFunction { kPush = 4, kPop = 5, kCreate = 12 };

constinit std::array<std::array<void*, 16>, kFunctionsOfModule.size()> functions{};
constinit std::array<std::array<void**, 17>, kFunctionsOfModule.size()> tables{};
constinit void* domain = nullptr;
constinit bool is_open = false;

struct Attributes {
    std::uint16_t version = kVersion;
    std::uint16_t size = sizeof(Attributes);
    std::array<std::uint32_t, 7> category_colour_and_payload{};
    std::int32_t message_type = 1;  // ASCII
    const char* message;
};

int get_table(unsigned module, void**** table, unsigned* size) {
    if (module == 0 || module >= tables.size()) return 0;
    for (unsigned id = 1; id <= kFunctionsOfModule[module]; ++id)
        tables[module][id] = &functions[module][id];
    if (table != nullptr) *table = tables[module].data();
    if (size != nullptr) *size = kFunctionsOfModule[module] + 1;
    return 1;
}

const void* get_interface(std::uint32_t id) {
    static constexpr struct Callbacks {
        std::size_t size = sizeof(Callbacks);
        decltype(&get_table) get = get_table;
    } kCallbacks;
    static constexpr struct Versions {
        std::size_t size = sizeof(Versions);
        std::uint32_t own = kVersion;
        std::uint32_t reserved = 0;
        void (*note_profilers)(std::uint32_t) = [](std::uint32_t /*version*/) {};
    } kVersions;
    if (id == 1) return &kCallbacks;
    return id == 3 ? &kVersions : nullptr;
}

template <class Signature>
Signature* function(DomainFunction id) {
    return reinterpret_cast<Signature*>(functions[kDomainModule][id]);
}

const char* profiler_path() { return secure_getenv("NVTX_INJECTION64_PATH"); }

void open_profiler() {
    void* const library = is_wanted() ? dlopen(profiler_path(), RTLD_LAZY) : nullptr;
    auto* const start = reinterpret_cast<int (*)(decltype(&get_interface))>(
        library != nullptr ? dlsym(library, "InitializeInjectionNvtx2") : nullptr);
    const auto& filled = functions[kDomainModule];
    is_open = start != nullptr && start(get_interface) != 0 && filled[kPush] != nullptr &&
              filled[kPop] != nullptr && filled[kCreate] != nullptr;
    if (is_open) domain = function<void*(const char*)>(kCreate)("memlocus");
}

}  // namespace

bool is_wanted() { return profiler_path() != nullptr && *profiler_path() != '\0'; }

void push(const char* prefix, const char* name) {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_profiler);
    if (!is_open) return;
    const Text message = Text::format("%s%s", prefix, name);
    const Attributes attributes{.message = message.c_str()};
    function<int(void*, const Attributes*)>(kPush)(domain, &attributes);
}

void pop() {
    if (is_open) function<int(void*)>(kPop)(domain);
}

}  // namespace mlc::report::nvtx

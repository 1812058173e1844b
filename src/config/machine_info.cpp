#include "config/machine_info.hpp"

#include <fcntl.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/strings.hpp"

namespace mlc::config {
namespace {

#ifdef __x86_64__
struct Model {
    unsigned family;
    unsigned number;
    const char* name;
};

// Server parts only. Intel's and AMD's families do not collide.
constexpr Model kModels[] = {
    {0x06, 0x55, "Skylake"},        {0x06, 0x6a, "Icelake"}, {0x06, 0x6c, "Icelake"},
    {0x06, 0xcf, "Emerald Rapids"}, {0x17, 0x31, "Rome"},    {0x19, 0x01, "Milan"},
    {0x19, 0x11, "Genoa"},          {0x1a, 0x02, "Turin"},
};

void detect_cpu(MachineInfo& machine) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid(0, &eax, &ebx, &ecx, &edx);
    if (ebx == signature_INTEL_ebx) machine.cpu_vendor = "Intel";
    if (ebx == signature_AMD_ebx) machine.cpu_vendor = "AMD";
    if (machine.cpu_vendor == nullptr) return;

    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    const unsigned family = (eax >> 8 & 0xf) + (eax >> 20 & 0xff);
    const unsigned number = (eax >> 4 & 0xf) | (eax >> 12 & 0xf0);
    for (const Model& model : kModels) {
        if (model.family == family && model.number == number) machine.cpu_model = model.name;
    }
}
#else
void detect_cpu(MachineInfo& /*machine*/) {}
#endif

void detect_product(MachineInfo& machine) {
    const int file = open("/sys/devices/virtual/dmi/id/product_name", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    char line[sizeof machine.product_name];
    const ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    if (length <= 0) return;
    const std::string_view name = trimmed({line, static_cast<std::size_t>(length)});
    *std::ranges::copy(name, machine.product_name).out = '\0';
}

}  // namespace

MachineInfo MachineInfo::detect() {
    MachineInfo machine;
    detect_cpu(machine);
    detect_product(machine);
    return machine;
}

}  // namespace mlc::config

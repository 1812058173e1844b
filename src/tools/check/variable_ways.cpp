// Variables, which begin and end with their module or library.
#include "tools/check/way_families.hpp"

namespace mlc::tools {
namespace {

// The driver compiles this for whatever GPU it has.
constexpr char kProgram[] = R"(.version 6.3
.target sm_50
.address_size 64
.visible .global .align 8 .b8 on_device[100008];
.visible .global .attribute(.managed) .align 8 .b8 managed[100008];
)";

using Finder = Entry<DevicePointer*, std::size_t*, Handle, const char*>;

// Asks twice, as programs do: it is still one variable.
Buffer find(const Finder& finder, Handle image, mlc_kind_t kind) {
    const char* name = kind == MLC_KIND_MANAGED ? "managed" : "on_device";
    Buffer buffer{0, 0, kind, MLC_ORIGIN_VARIABLE};
    finder(&buffer.base, &buffer.length, image, name);
    finder(&buffer.base, nullptr, image, name);
    return buffer;
}

// Loading fails where the driver's PTX compiler, a library of its own, is not installed.
Handle load_module(const Driver& cuda) {
    Handle module = nullptr;
    cuda.cuModuleLoadData.if_supported(&module, kProgram);
    return module;
}

template <mlc_kind_t kKind>
void module_variable(Lease& lease) {
    Handle module = load_module(lease.cuda);
    lease.on_release([&lease, module] { lease.cuda.cuModuleUnload(module); });
    lease.hold(find(lease.cuda.cuModuleGetGlobal_v2, module, kKind));
}

template <mlc_kind_t kKind>
void library_variable(Lease& lease) {
    const Driver& cuda = lease.cuda;
    Handle library = nullptr;
    cuda.cuLibraryLoadData(&library, kProgram, nullptr, nullptr, 0, nullptr, nullptr, 0);
    lease.on_release([&cuda, library] { cuda.cuLibraryUnload(library); });
    lease.hold(find(kKind == MLC_KIND_MANAGED ? cuda.cuLibraryGetManaged : cuda.cuLibraryGetGlobal,
                    library, kKind));
}

constexpr Way kWays[] = {
    {"module-variable", module_variable<MLC_KIND_DEVICE>},
    {"module-managed-variable", module_variable<MLC_KIND_MANAGED>},
    {"library-variable", library_variable<MLC_KIND_DEVICE>},
    {"library-managed-variable", library_variable<MLC_KIND_MANAGED>},
};

}  // namespace

Buffer load_device_variable(const Driver& cuda) {
    return find(cuda.cuModuleGetGlobal_v2, load_module(cuda), MLC_KIND_DEVICE);
}

std::span<const Way> variable_ways() { return kWays; }

}  // namespace mlc::tools

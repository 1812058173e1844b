// `memlocus check` on a library that tells the lie named by MLC_TEST_LIE, which it must catch.
#include <dlfcn.h>

#include <cstdlib>
#include <set>
#include <string_view>

#include "memlocus.h"
#include "tools/check/check.hpp"

namespace {

bool lying_about(std::string_view subject) {
    const char* lie = std::getenv("MLC_TEST_LIE");
    return lie && lie == subject;
}

template <class Function>
Function* honest(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

mlc_kind_t mlc_kind(const void* ptr) {
    static std::set<const void*> once_device;
    const mlc_kind_t kind = honest<decltype(mlc_kind)>("mlc_kind")(ptr);
    if (kind == MLC_KIND_DEVICE) once_device.insert(ptr);
    if (lying_about("release") && once_device.contains(ptr)) return MLC_KIND_DEVICE;
    return lying_about("kind") ? MLC_KIND_HOST : kind;
}

mlc_status_t mlc_query(const void* ptr, size_t length, mlc_info_t* info) {
    const mlc_status_t status = honest<decltype(mlc_query)>("mlc_query")(ptr, length, info);
    if (lying_about("device")) ++info->device;
    if (lying_about("too-long")) ++info->length;
    if (lying_about("too-short")) --info->length;
    return status;
}

int main(int argc, char** argv) { return mlc::tools::check({argv, argv + argc}); }

// What a ucx.conf section can be limited to, in the words that `ucx_info -s` prints.
#pragma once

namespace mlc::config {

// A field is null where we cannot tell what UCX would call it.
struct MachineInfo {
    const char* cpu_vendor = nullptr;
    const char* cpu_model = nullptr;
    char product_name[128] = "unknown";

    static MachineInfo detect();
};

}  // namespace mlc::config

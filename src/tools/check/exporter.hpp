// A second process that allocates GPU memory for this one to import.
#pragma once

#include <sys/types.h>

#include <cstddef>

#include "tools/check/driver.hpp"

namespace mlc::tools {

enum class Sharing : int { kLegacyIpc, kPool, kChunk };

struct Export {
    char refusal[128];  // empty on success
    std::size_t length;
    IpcHandle handle;        // kLegacyIpc
    PoolPointerToken token;  // kPool
    int fd;                  // kPool and kChunk: the receiver's to close; else -1
};

class Exporter {
  public:
    // Forks. A child cannot use CUDA if its parent already has, so this must precede cuInit. The
    // child leaves the GPU alone until the first request.
    explicit Exporter(const Driver& driver);
    ~Exporter();
    Exporter(const Exporter&) = delete;
    Exporter& operator=(const Exporter&) = delete;

    // A new allocation on device 0, which lives as long as the exporter. Throws Unsupported if it
    // cannot be made, as on a GPU that allows one process at a time.
    Export request(Sharing sharing) const;

  private:
    int socket_;
    pid_t child_;
};

}  // namespace mlc::tools

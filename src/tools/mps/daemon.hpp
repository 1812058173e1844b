#pragma once

#include <sys/types.h>

#include <string>

#include "tools/mps/gpus.hpp"

namespace mlc::tools::mps {

// Owns a control daemon, the server that it starts, and their directory. It makes this process a
// subreaper, to learn when the server has ended.
class Daemon {
  public:
    Daemon() = default;
    Daemon(const Daemon&) = delete;
    Daemon& operator=(const Daemon&) = delete;
    ~Daemon() { stop(); }

    // `gpus` are those that this process sees. Returns what went wrong, or an empty text.
    std::string start(const Gpus& gpus, Clock::time_point deadline);
    void stop();

    // Empty unless it has been started.
    const std::string& directory() const { return directory_; }

  private:
    void spawn(const std::string& program);
    std::string last_words() const;

    std::string directory_;
    pid_t group_ = 0;
};

}  // namespace mlc::tools::mps

// Where the bytes of device memory lie: in files that are read and written but never mapped, so
// that they stay out of the CPU's reach, cost nothing until used, and can be shared with a peer.
#pragma once

#include "core.hpp"

namespace mlc::sim {

class File {
  public:
    // Each gives null on failure.
    static std::shared_ptr<File> create(const char* name, size_t size);
    static std::shared_ptr<File> adopt(int fd);
    static std::shared_ptr<File> duplicate(int fd);
    static std::shared_ptr<File> of_process(int pid, int fd);

    explicit File(int fd) : fd_(fd) {}
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    int fd() const { return fd_; }
    size_t size() const;
    Result share(int& fd) const;

    bool read(size_t offset, void* bytes, size_t size) const;
    bool write(size_t offset, const void* bytes, size_t size) const;
    void discard(size_t offset, size_t size) const;

  private:
    int fd_;
};

// This process's device memory, each byte at the offset that equals its address.
const std::shared_ptr<File>& device_file();

}  // namespace mlc::sim

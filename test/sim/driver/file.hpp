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
    static std::shared_ptr<File> receive(int fd);  // what share or share_with gave
    static std::shared_ptr<File> directory(const char* path);
    std::shared_ptr<File> directory_again() const;  // with holds of its own

    explicit File(int fd) : fd_(fd) {}
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    int fd() const { return fd_; }
    size_t size() const;
    Result share(int& fd) const;

    // Like share, but `companion` also stays open until the last copy of `fd` is closed.
    Result share_with(const File& companion, int& fd) const;

    // Any number of open files may hold a range, each until it lets go or is closed.
    void hold(Range range) const;
    void let_go(Range range) const;
    Range held_by_another(Range within) const;  // one such part; empty if there is none

    bool read(size_t offset, void* bytes, size_t size) const;
    bool write(size_t offset, const void* bytes, size_t size) const;
    void discard(size_t offset, size_t size) const;

  private:
    int fd_;
};

// This process's device memory, except chunks, which have a file each.
const std::shared_ptr<File>& device_file();

}  // namespace mlc::sim

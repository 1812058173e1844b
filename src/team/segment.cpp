#include "team/segment.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/mutex.hpp"
#include "base/sorted_table.hpp"
#include "base/text.hpp"

namespace mlc::team {
namespace {

struct Mapped {
    std::uint64_t key;
    SegmentName name;
    Segment* segment;
};

constinit Mapped own{};
constinit Mutex lock;
constinit SortedTable<Mapped> others MLC_GUARDED_BY(lock);

Segment* map(const Descriptor& file) {
    return static_cast<Segment*>(
        os::map_shared(file.get(), sizeof(Segment), PROT_READ | PROT_WRITE));
}

void make_own() {
    const os::KeepErrno keep_errno;
    Descriptor file(os::memory_file("memlocus-team", sizeof(Segment)));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return;
    own.segment = map(file);
    if (own.segment != nullptr) own.name = {status.st_dev, status.st_ino, getpid(), file.release()};
}

// In another namespace the number may be a stranger's, whose file must not even be opened.
Segment* open_segment(const SegmentName& name) {
    const os::KeepErrno keep_errno;
    const Text path = Text::format("/proc/%d/fd/%d", name.process, name.descriptor);
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || status.st_dev != name.device ||
        status.st_ino != name.inode)
        return nullptr;
    const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    return file ? map(file) : nullptr;
}

}  // namespace

Segment* own_segment() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_own);
    return own.segment;
}

SegmentName own_segment_name() { return own_segment() != nullptr ? own.name : SegmentName{}; }

Segment* segment_named(const SegmentName& name) {
    if (name == own_segment_name()) return own_segment();
    const Lock held(lock);
    if (const Mapped* known =
            others.find(name.inode, [&](const Mapped& it) { return it.name == name; }))
        return known->segment;
    Segment* const segment = open_segment(name);
    if (segment != nullptr) others.insert({name.inode, name, segment});
    return segment;
}

}  // namespace mlc::team

#include "hook/sync_cores.hpp"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.hpp"

namespace mlc::hook {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// To unmap a page that is in use, the kernel interrupts every core that runs the process.
void interrupt_cores() {
    void* const page = os::map(0, os::page_size(), PROT_READ | PROT_WRITE, MAP_POPULATE);
    if (page != nullptr) os::unmap(Range::at(address_of(page), os::page_size()));
}

}  // namespace

void synchronise_cores() {
    if (!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) ||
        !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)) {
        interrupt_cores();
    }
}

}  // namespace mlc::hook

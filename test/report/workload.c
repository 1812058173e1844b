/* Does things that a report should tell of, and prints the address of what it leaks.
 *
 *     workload REGION_NAME [api]      with "api" it writes a JSON report itself, halfway through */
#include <memlocus.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

int main(int argc, char** argv) {
    const int by_api = argc > 2;
    if (mlc_init() != MLC_OK) return 1;
    if (by_api && mlc_report_write(MLC_REPORT_JSON, 1) != MLC_ERR_NOT_INITIALIZED) return 1;
    enter_context();
    void* freed = allocate(3000);
    void* leaked = allocate(5000);
    void* pooled = allocate_async(7000);
    if (by_api && mlc_report_start() != MLC_OK) return 1;

    const mlc_region_attr_t attr = {.struct_size = sizeof attr, .name = argv[1]};
    mlc_region_t region;
    if (mlc_register(pooled, 1000, &attr, &region) != MLC_OK) return 1;
    for (int i = 0; i < 2; ++i) {
        mlc_report_transfer(leaked, 100, 1U << MLC_PATH_LEGACY_IPC);
        mlc_report_transfer(pooled, 100, 1U << MLC_PATH_LEGACY_IPC);
    }
    if (by_api) return mlc_report_write(MLC_REPORT_JSON, 1);

    mlc_deregister(region);
    release(pooled);
    release(freed);
    for (int i = 0; i < 5; ++i) mlc_kind(freed); /* nothing there, which is never cached */
    mlc_finalize();

    if (fork() == 0) exit(0);
    wait(NULL);
    printf("%p\n", leaked);
    return chdir("/");
}

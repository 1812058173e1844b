/*
 * Open MPI's launcher ignores the loopback interface while the machine has any other, and would
 * listen on those. Preloaded into the launcher, this cuts its list of interfaces down to loopback.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <net/if.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

static void drop_all_but_loopback(struct ifconf* interfaces) {
    struct ifreq* entry = interfaces->ifc_req;
    const struct ifreq* end = entry + (size_t)interfaces->ifc_len / sizeof *entry;
    while (entry < end && strcmp(entry->ifr_name, "lo") != 0) ++entry;
    interfaces->ifc_len = entry < end ? (int)sizeof *entry : 0;
    memmove(interfaces->ifc_req, entry, (size_t)interfaces->ifc_len);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    struct ifconf* argument = va_arg(rest, void*);
    va_end(rest);

    int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    const int status = next(fd, request, argument);
    if (status == 0 && request == SIOCGIFCONF && argument->ifc_req) drop_all_but_loopback(argument);
    return status;
}

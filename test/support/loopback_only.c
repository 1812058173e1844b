/*
 * Preloaded into an MPI's launcher, this keeps it on loopback. Open MPI's ignores that interface
 * while the machine has any other; ORTE and Hydra listen on every address whatever they are told;
 * and Hydra looks the machine's name up.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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

int bind(int fd, __CONST_SOCKADDR_ARG wanted, socklen_t size) {
    union {
        struct sockaddr_storage any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = {0};
    if (size > sizeof address) size = sizeof address;
    memcpy(&address, wanted.__sockaddr__, size);
    if (address.any.ss_family == AF_INET) address.four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (address.any.ss_family == AF_INET6) address.six.sin6_addr = in6addr_loopback;
    return (int)syscall(SYS_bind, fd, &address, size);
}

int gethostname(char* name, size_t size) { return snprintf(name, size, "localhost") < 0 ? -1 : 0; }

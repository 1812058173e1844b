/* Stands in for the libucp of a UCX whose version, 1.MINOR, says nothing of its layout. */
#ifndef MINOR
#define MINOR 23
#endif

void ucp_get_version(unsigned* major, unsigned* minor, unsigned* release) {
    *major = 1;
    *minor = MINOR;
    *release = 0;
}

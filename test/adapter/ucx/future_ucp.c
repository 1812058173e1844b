/* Stands in for the libucp of a UCX whose version, 1.MINOR, says nothing of its layout. */
void ucp_get_version(unsigned* major, unsigned* minor, unsigned* release) {
    *major = 1;
    *minor = MINOR;
    *release = 0;
}

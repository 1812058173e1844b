/* Stands in for the libucp of a UCX that the adapter does not know. */
void ucp_get_version(unsigned* major, unsigned* minor, unsigned* release) {
    *major = 1;
    *minor = 99;
    *release = 0;
}

/* The floor under every lookup: a call into a shared library that does nothing. */
int empty_call(const void* pointer) {
    (void)pointer;
    return 0;
}

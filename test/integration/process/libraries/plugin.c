void in_plugin_constructor(void);

__attribute__((constructor)) static void construct(void) { in_plugin_constructor(); }

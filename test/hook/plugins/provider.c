int provided(void) { return 1; }

int old_revised(void) { return 2; }
int new_revised(void) { return 3; }
__asm__(".symver old_revised, revised@OLD");
__asm__(".symver new_revised, revised@@NEW");

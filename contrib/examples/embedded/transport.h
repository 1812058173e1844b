#ifndef TRANSPORT_H
#define TRANSPORT_H

/* Returns 0 on success. */
int transport_open(void);
void transport_close(void);

/* Names the way in which a buffer would be sent. */
const char* transport_copy_method(const void* buffer);

#endif

/* Random numbers that depend on nothing but their seed. */
#ifndef MLC_TEST_RANDOM_H
#define MLC_TEST_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} random_t;

/* Each pair of a seed and a stream gives other numbers. */
random_t seeded(uint64_t seed, uint64_t stream);
uint64_t next_bits(random_t* random);

int below(random_t* random, int limit);
int between(random_t* random, int least, int most);
bool one_in(random_t* random, int times);
int divisor_of(random_t* random, int number, int most);

/* Writes the numbers below `count`, in any order. */
void draw_order(random_t* random, int* order, int count);

#define ONE_OF(random, array) (array)[below(random, (int)(sizeof(array) / sizeof *(array)))]

#endif

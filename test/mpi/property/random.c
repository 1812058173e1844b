#include "random.h"

random_t seeded(uint64_t seed, uint64_t stream) {
    random_t random = {seed};
    random.state = next_bits(&random) ^ stream;
    random.state = next_bits(&random);
    return random;
}

/* SplitMix64 */
uint64_t next_bits(random_t* random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int below(random_t* random, int limit) { return (int)(next_bits(random) % (uint64_t)limit); }

int between(random_t* random, int least, int most) {
    return least + below(random, most - least + 1);
}

bool one_in(random_t* random, int times) { return below(random, times) == 0; }

int divisor_of(random_t* random, int number, int most) {
    int chosen = 1, found = 1;
    for (int divisor = 2; divisor <= most && divisor <= number; ++divisor) {
        if (number % divisor == 0 && one_in(random, ++found)) chosen = divisor;
    }
    return chosen;
}

void draw_order(random_t* random, int* order, int count) {
    for (int at = 0; at < count; ++at) {
        const int other = below(random, at + 1);
        order[at] = at;
        order[at] = order[other];
        order[other] = at;
    }
}

#include "rng.h"

static uint64_t rotl(uint64_t x, int k) { return (x << k) | (x >> (64 - k)); }

uint64_t splitmix(uint64_t seed, uint64_t k) {
    uint64_t z = seed + k * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

Rng rng_new(uint64_t seed) {
    Rng rng;
    for (int k = 0; k < 4; k++) rng.s[k] = splitmix(seed, (uint64_t)k + 1);
    return rng;
}

uint64_t rng_next(Rng *rng) {
    uint64_t *s = rng->s;
    uint64_t output = rotl(s[1] * 5, 7) * 9;
    uint64_t u = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= u;
    s[3] = rotl(s[3], 45);
    return output;
}

double to_u01(uint64_t output) { return (double)(output >> 11) / 9007199254740992.0; }

double rng_u01(Rng *rng) { return to_u01(rng_next(rng)); }

double rng_uniform(Rng *rng, double bound) { return (2.0 * (bound * rng_u01(rng))) - bound; }

uint64_t rng_below(Rng *rng, uint64_t n) {
    uint64_t mask = 1, draw;
    while (mask < n) mask = (mask << 1) | 1; /* It covers n itself: 15 for n = 8. */
    do draw = rng_next(rng) & mask;
    while (draw >= n);
    return draw;
}

void rng_shuffle(Rng *rng, size_t *order, size_t count) {
    for (size_t k = 0; k + 1 < count; k++) {
        size_t other = k + (size_t)rng_below(rng, count - k);
        size_t held = order[k];
        order[k] = order[other];
        order[other] = held;
    }
}

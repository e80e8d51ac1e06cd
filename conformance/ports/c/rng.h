/* The generator: xoshiro256** seeded by SplitMix64 (SPEC R1 to R5). */
#ifndef RNG_H
#define RNG_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t s[4];
} Rng;

/* Seeds are unsigned here, so that seed + r wraps instead of being undefined. */
uint64_t splitmix(uint64_t seed, uint64_t k);
Rng rng_new(uint64_t seed);
uint64_t rng_next(Rng *rng);
double to_u01(uint64_t output);
double rng_u01(Rng *rng);
double rng_uniform(Rng *rng, double bound);
uint64_t rng_below(Rng *rng, uint64_t n);
void rng_shuffle(Rng *rng, size_t *order, size_t count);

#endif

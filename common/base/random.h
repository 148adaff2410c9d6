/* Seeded random numbers that are the same on every machine (SplitMix64; Steele et al., 2014). */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

/* Hashes two words into one. Use it to give each job, or each connection, a stream of its own. */
uint64_t random_mix(uint64_t a, uint64_t b);

/* Mixes each byte of the text into the hash. */
uint64_t random_mix_text(uint64_t hash, const char *text, size_t length);

/* One that differs from run to run, and that no other process can guess. */
uint64_t random_seed(void);

uint64_t random_next(struct random *random);

/* In [0, 1). */
double random_uniform(struct random *random);

/* A log-normal factor of mean 1 whose logarithm has the standard deviation `sigma`. */
double random_jitter(struct random *random, double sigma);

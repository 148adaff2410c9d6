#include "common/base/random.h"

#include "common/base/clock.h"

#include <math.h>
#include <sys/random.h>
#include <unistd.h>

uint64_t random_seed(void)
{
    uint64_t seed;

    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    return random_mix((uint64_t)getpid(), (uint64_t)clock_now_ns());
}

uint64_t random_next(struct random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);

    uint64_t bits = random->state;

    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

uint64_t random_mix(uint64_t a, uint64_t b)
{
    struct random random = {a};

    random.state = random_next(&random) ^ b;
    return random_next(&random);
}

double random_uniform(struct random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

double random_jitter(struct random *random, double sigma)
{
    /* Box-Muller. */
    const double radius = sqrt(-2 * log(1 - random_uniform(random)));
    const double normal = radius * cos(2 * M_PI * random_uniform(random));

    return exp(sigma * normal - sigma * sigma / 2);
}

uint64_t random_mix_text(uint64_t hash, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = random_mix(hash, (unsigned char)text[i]);
    return hash;
}

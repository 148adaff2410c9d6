#include "tests/support/support.h"

#include <cmath>

extern "C" {
#include "common/base/random.h"
#include "engine/comparison.h"
}

namespace comparison_test
{

// Ten spells, in a job whose iterations vary by 5% and grow by `trend` in each period.
gain measure(uint64_t seed, double paced_over_free, double trend)
{
    struct random random = {seed};
    comparison compared = {};
    double free_s = 0.2;

    for (int period = 0; period < 21; period++, free_s *= 1 + trend) {
        const bool is_paced = period % 2 == 0;

        comparison_begin_period(&compared, is_paced);
        for (int i = 0; i < (is_paced ? 20 : 3); i++)
            comparison_add_cycle(
                &compared, 1e6,
                free_s * (is_paced ? paced_over_free : 1) * random_jitter(&random, 0.05), 1);
    }
    return comparison_gain(&compared);
}

TEST(Comparison, ItsIntervalHoldsTheTruth)
{
    int misses = 0;

    for (uint64_t seed = 1; seed <= 200; seed++) {
        const gain found = measure(seed, 0.9, 0);

        misses += std::abs(found.saved - 0.1) > found.ci95;
        EXPECT_LT(found.ci95, 0.05);
    }
    EXPECT_LE(misses, 10);
}

TEST(Comparison, ATrendIsNotTakenForAnEffect)
{
    EXPECT_NEAR(measure(1, 1, 0.1).saved, 0, 0.03);
}

TEST(Comparison, KnowsNothingBeforeTheFirstSpell)
{
    comparison compared = {};

    comparison_begin_period(&compared, true);
    for (int i = 0; i < 20; i++)
        comparison_add_cycle(&compared, 1e6, 0.2, 1);
    EXPECT_TRUE(std::isnan(comparison_gain(&compared).saved));
}

} // namespace comparison_test

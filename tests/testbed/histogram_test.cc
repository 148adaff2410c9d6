#include "tests/support/support.h"

#include <cmath>

extern "C" {
#include "testbed/histogram.h"
}

TEST(Histogram, GivesPercentilesWithinOnePercent)
{
    histogram values = {};

    EXPECT_TRUE(std::isnan(histogram_percentile(&values, 0.99)));
    for (uint64_t i = 0; i < 10000; i++)
        histogram_add(&values, i < 2000 ? 0 : i * 1000);
    EXPECT_EQ(histogram_percentile(&values, 0.1), 0);
    EXPECT_NEAR(histogram_percentile(&values, 0.5), 5e6, 5e4);
    EXPECT_NEAR(histogram_percentile(&values, 0.99), 9.9e6, 9.9e4);
}

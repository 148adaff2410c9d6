#include <gtest/gtest.h>

#include <algorithm>

extern "C" {
#include "analysis/recording/cables.h"
}

TEST(RecordedCables, ARepeatedCableIsOneWhateverTheOrderOfPorts)
{
    uint32_t ports[] = {0, 1, 2, 7};

    do {
        struct fabric fabric = {};
        struct cable_index index = {};
        struct error error;
        const record_cable inward = {"h", "leaf", true, false, 0, 1};

        ASSERT_TRUE(cables_add(&fabric, &index, &inward, &error));
        for (const double min_bps : {10, 20}) {
            for (const uint32_t port : ports) {
                const record_cable cable = {"leaf", "spine", false, false, port, min_bps + port};

                ASSERT_TRUE(cables_add(&fabric, &index, &cable, &error));
            }
        }
        ASSERT_EQ(fabric.link_count, 10u);
        EXPECT_EQ(fabric.links[0].capacity_bps, 1);
        for (size_t i = 0; i < std::size(ports); i++)
            EXPECT_EQ(fabric.links[2 * i + 2].capacity_bps, 20 + ports[i]);
        cables_clear(&index);
        fabric_clear(&fabric);
    } while (std::next_permutation(std::begin(ports), std::end(ports)));
}

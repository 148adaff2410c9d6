#include "tests/model/topology/loaded.h"

#include <cmath>

extern "C" {
#include "model/traffic/link_loads.h"
}

using testing::FieldsAre;
using testing::HasSubstr;

// h0 h1 - leaf0 - two spines - leaf1 - h2 h3. Every link moves 1e9 bytes a second.
class LinkLoads : public testing::Test
{
protected:
    ~LinkLoads() override
    {
        link_loads_clear(&loads_);
        router_destroy(router_);
    }

    bool compute(const std::vector<connection> &all)
    {
        return link_loads_compute(&loads_, router_, all.data(), all.size(), &error_);
    }

    loaded_link on(const char *name) const
    {
        for (size_t i = 0; i < loads_.count; i++) {
            if (loads_.links[i].link == fabric_find_link(&loaded_.fabric, name))
                return loads_.links[i];
        }
        return {};
    }

    static auto Loaded(uint32_t uncertain, double mean, double known, double worst, double largest)
    {
        return FieldsAre(testing::_, uncertain, mean, known, worst, largest);
    }

    LoadedFabric loaded_{"fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 2, "
                         "host_link: 8Gbps, spine_link: 8Gbps}}"};
    router *router_ = router_create(&loaded_.fabric);
    const connection across_ = {.from = loaded_.node("h0"), .to = loaded_.node("h2"), .share = 1};
    link_loads loads_ = {};
    error error_;
};

TEST_F(LinkLoads, BoundTheLinksThatAnUnknownPathMayCross)
{
    ASSERT_TRUE(compute({across_, across_}));
    EXPECT_THAT(on("h0:leaf0"), Loaded(0, 2, 2, 2, 1));
    EXPECT_THAT(on("leaf0:spine0"), Loaded(2, 1, 0, 2, 1));
    EXPECT_EQ(loads_.largest_share, 1);
    EXPECT_EQ(loads_.total_share, 2);
}

TEST_F(LinkLoads, AreCertainOnAKnownPathAndWhereSprayed)
{
    connection known = across_;

    known.path = 7;
    ASSERT_TRUE(compute({known}));
    EXPECT_EQ(loads_.count, 4U);
    EXPECT_EQ(on("leaf0:spine0").known + on("leaf0:spine1").known, 1);
    loaded_.fabric.routing = FABRIC_SPRAY;
    ASSERT_TRUE(compute({known}));
    EXPECT_THAT(on("leaf0:spine0"), Loaded(0, 0.5, 0.5, 0.5, 0.5));
}

TEST_F(LinkLoads, GiveTheSoloSpeedOfTheBusiestLink)
{
    double bytes_per_s;

    ASSERT_TRUE(compute({across_, across_}));
    ASSERT_TRUE(link_loads_solo_speed(&loads_, &loaded_.fabric, &bytes_per_s, &error_));
    EXPECT_EQ(bytes_per_s, 0.5e9);
    loaded_.fabric.links[on("h0:leaf0").link].capacity_bps = 0;
    EXPECT_FALSE(link_loads_solo_speed(&loads_, &loaded_.fabric, &bytes_per_s, &error_));
    EXPECT_THAT(error_.text, HasSubstr("the capacity of link h0:leaf0 is unknown"));
    ASSERT_TRUE(compute({{.from = across_.from, .to = across_.from, .share = 1}}));
    ASSERT_TRUE(link_loads_solo_speed(&loads_, &loaded_.fabric, &bytes_per_s, &error_));
    EXPECT_EQ(bytes_per_s, INFINITY);
}

TEST_F(LinkLoads, KeepNothingOfAComputationThatFailed)
{
    ASSERT_FALSE(compute({across_, {.from = across_.from, .to = across_.to, .share = NAN}}));
    ASSERT_TRUE(compute({across_}));
    EXPECT_THAT(on("h0:leaf0"), Loaded(0, 1, 1, 1, 1));
}

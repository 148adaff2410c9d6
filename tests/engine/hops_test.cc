// How evidence about an ECMP flow gets, tempered to its square root, from one link to the others.
#include "tests/engine/rig.h"

#include <array>

extern "C" {
#include "engine/estimator/hops.h"
}

class Hops : public testing::Test
{
protected:
    ~Hops() override
    {
        hops_clear(&hops_);
        router_destroy(router_);
    }

    void add_flow(uint32_t from, uint32_t to)
    {
        const connection added = {.from = from, .to = to, .share = 1};
        route paths;

        ASSERT_TRUE(router_find(router_, &added, &paths, &rig_.problem));
        ASSERT_TRUE(hops_add_flow(&hops_, &rig_.network, &paths));
    }

    uint32_t link(const char *name) const
    {
        return fabric_find_link(&rig_.network, name);
    }

    std::vector<double> odds_on(const char *name) const
    {
        crossing found;

        EXPECT_TRUE(hops_find_crossing(&hops_, link(name), &found));
        return {found.odds, found.odds + found.flow_count};
    }

    void observe(const char *name, std::array<double, HOPS_FLOWS + 1> fits)
    {
        crossing found;

        ASSERT_TRUE(hops_find_crossing(&hops_, link(name), &found));
        crossing_set_evidence(&found, fits.data());
    }

    static auto Are(const std::vector<double> &odds)
    {
        return testing::Pointwise(testing::DoubleNear(1e-6), odds);
    }

    Rig rig_{{.leaves = 3, .spines = 4}};
    router *router_ = router_create(&rig_.network);
    hops hops_ = {};
};

TEST_F(Hops, AFlowKeepsItsEvidenceAmongNewOnes)
{
    add_flow(0, 4);
    observe("leaf0:spine1", {1, 81});

    const double learned = odds_on("leaf0:spine1").at(0);
    hops replaced = std::exchange(hops_, {});

    add_flow(0, 8);
    add_flow(0, 4);
    add_flow(0, 4);
    hops_inherit(&hops_, &replaced);
    hops_clear(&replaced);
    EXPECT_THAT(odds_on("spine1:leaf1"), Are({0.75, learned}));
}

TEST_F(Hops, AFlowComesDownFromTheSpineThatItWentUpTo)
{
    add_flow(0, 4);
    EXPECT_THAT(odds_on("spine0:leaf1"), Are({0.25}));
    observe("leaf0:spine0", {1, 27 * 27});
    EXPECT_THAT(odds_on("spine0:leaf1"), Are({0.9}));
    EXPECT_THAT(odds_on("leaf0:spine1"), Are({0.1 / 3}));
    hops_forget_link(&hops_, link("leaf0:spine0"));
    EXPECT_THAT(odds_on("spine0:leaf1"), Are({0.25}));
}

TEST_F(Hops, ALinkDoesNotHearItsOwnEvidenceBack)
{
    add_flow(0, 4);
    observe("leaf0:spine0", {1, 27 * 27});
    EXPECT_THAT(odds_on("leaf0:spine0"), Are({0.25}));
}

TEST_F(Hops, WhereOneOfTwoFlowsCrossesFindingOneRulesOutTheOther)
{
    add_flow(0, 4);
    add_flow(1, 8);
    observe("spine0:leaf1", {1, 27 * 27});
    observe("leaf0:spine0", {0, 1, 0});
    EXPECT_THAT(odds_on("spine0:leaf2"), Are({0.1}));
}

TEST_F(Hops, KeepsOnlyFlowsWithAChoiceOfPaths)
{
    add_flow(0, 1);
    EXPECT_EQ(hops_.count, 0U);
    add_flow(0, 4);
    EXPECT_THAT(odds_on("h0:leaf0"), testing::IsEmpty());
}

TEST_F(Hops, GivesUpOnTooManyFlowsAndKeepsNone)
{
    crossing found;

    for (int i = 0; i <= HOPS_FLOWS; i++)
        add_flow(0, 4);
    EXPECT_FALSE(hops_find_crossing(&hops_, link("leaf0:spine0"), &found));
    for (int i = 0; i < 1000; i++)
        add_flow(0, 4);
    EXPECT_EQ(hops_.capacity, 0U);
    EXPECT_FALSE(hops_find_crossing(&hops_, link("leaf2:spine0"), &found));
}

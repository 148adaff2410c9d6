#include "tests/model/topology/loaded.h"

extern "C" {
#include "model/topology/host_names.h"
}

using testing::HasSubstr;

struct HostNames : testing::Test {
    // The host's name in the fabric, or the error.
    std::string host(const char *name) const
    {
        struct error error;
        uint32_t node;

        return fabric_find_host(&loaded.fabric, name, &node, &error)
                   ? loaded.fabric.nodes[node].name
                   : error.text;
    }

    LoadedFabric loaded{"SwitchName=leaf.net Nodes=g0.a.example,g1,g2.a.example,g2.b.example,"
                        "g3,g3.a.example,g00.a.example,10.0.0.1,10.0.1,11\n"};
};

TEST_F(HostNames, AShortNameAndALongOneMatchEitherWay)
{
    EXPECT_EQ(host("g0"), "g0.a.example");
    EXPECT_EQ(host("g0.a"), "g0.a.example");
    EXPECT_EQ(host("g0.a.example."), "g0.a.example");
    EXPECT_EQ(host("g1.b.example"), "g1");
    EXPECT_EQ(host("g2.b"), "g2.b.example");
}

TEST_F(HostNames, AnExactNameComesFirst)
{
    EXPECT_EQ(host("g3"), "g3");
    EXPECT_EQ(host("g3.a.example"), "g3.a.example");
    EXPECT_THAT(loaded.said, HasSubstr("has both g3 and g3.a.example"));
}

TEST_F(HostNames, AnAmbiguousNameIsRefusedWithItsCandidates)
{
    EXPECT_THAT(host("g2"), HasSubstr("could be g2.a.example or g2.b.example"));
    EXPECT_THAT(host("g3.a"), HasSubstr("could be g3 or g3.a.example"));
}

TEST_F(HostNames, OtherDomainsPartsOfLabelsAddressesAndSwitchesDoNotMatch)
{
    for (const char *name :
         {"g0.b.example", "g", "g0.a.ex", "10", "10.0.0", "10.0.1.5", "11.0.0.1", "leaf", ""})
        EXPECT_THAT(host(name), HasSubstr("unknown host")) << name;
}

TEST_F(HostNames, AHostThatIsAddedLaterIsFoundToo)
{
    struct error error;
    uint32_t node;

    ASSERT_TRUE(fabric_add_node(&loaded.fabric, "late.example", true, &node, &error));
    EXPECT_EQ(host("late"), "late.example");
}

TEST_F(HostNames, TheEndsOfALinkMatchLikewise)
{
    struct error error;
    uint32_t link;

    ASSERT_TRUE(fabric_match_link(&loaded.fabric, "leaf:g0", &link, &error));
    ASSERT_NE(link, FABRIC_NONE);
    EXPECT_STREQ(fabric_link_name(&loaded.fabric, link).text, "leaf.net:g0.a.example");
    ASSERT_TRUE(fabric_match_link(&loaded.fabric, "leaf:g0#2", &link, &error));
    EXPECT_EQ(link, FABRIC_NONE);
    ASSERT_FALSE(fabric_match_link(&loaded.fabric, "g2:leaf", &link, &error));
    EXPECT_THAT(error.text, HasSubstr("could be"));
}

TEST_F(HostNames, AScenarioMayUseEitherForm)
{
    const Scratch scratch;
    const Outcome outcome =
        run({kTactus, "inspect",
             scratch.write("jobs.yaml",
                           "fabric:\n  hosts: g0.example,g1\n  switches: s\n"
                           "  cables: [{from: \"g[0-1]\", to: s, rate: 1Gbps}]\nduration: 1s\n"
                           "jobs: [{name: a, hosts: \"g0,g1.example\", steps: [compute: 1s]}]\n"
                           "disturbances: [{link: \"g0:s\", capacity: 50%}]\n")});

    EXPECT_EQ(outcome.status, 0) << outcome.err;
}

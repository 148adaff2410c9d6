#include "tests/model/topology/loaded.h"

#include <algorithm>

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Topology, SlurmTreeMayHaveSeveralParentsAndContinuedLines)
{
    const LoadedFabric tree(read_file(sample("slurm/tree.conf")));

    EXPECT_EQ(tree.error, "");
    EXPECT_THAT(tree.counts, ElementsAre(10, 4, 15));
    EXPECT_EQ(tree.fabric.nodes[tree.node("gpu03")].link_count, 2u);
    EXPECT_EQ(tree.gbps("r2n3-ib:leaf1"), 400);
    EXPECT_EQ(tree.node("assumed-root"), FABRIC_NONE);
    EXPECT_THAT(tree.said, HasSubstr("assumed 400Gbps (set it with --host-link)"));
    EXPECT_THAT(tree.said, HasSubstr("assumed 1 to each parent"));
}

TEST(Topology, OptionsSupplySpeedsAndUplinksButNotCounts)
{
    const LoadedFabric blocks(read_file(sample("slurm/block.conf")), {25e9, 100e9, 3});

    EXPECT_THAT(blocks.counts, ElementsAre(8, 0, 8));
    EXPECT_EQ(blocks.gbps("n1:b1"), 25);
    EXPECT_EQ(blocks.gbps("b2:assumed-root#3"), 100);
    EXPECT_EQ(blocks.gbps("b2:assumed-root#4"), -1);
}

TEST(Topology, ASpeedStaysUnknownForWhoeverMustNotGuess)
{
    const LoadedFabric tree(read_file(sample("slurm/tree.conf")), {.never_guesses = true});

    EXPECT_EQ(tree.gbps("leaf1:spine1"), 0);
    EXPECT_THAT(tree.said, HasSubstr("left unknown"));
}

TEST(Topology, InfiniBandAdaptersBecomeTheNicsOfTheirHost)
{
    const LoadedFabric subnet(read_file(sample("ibnetdiscover/records.out")),
                              {.host_link_bps = 1e9});

    EXPECT_EQ(subnet.error, "");
    EXPECT_THAT(subnet.counts, ElementsAre(2, 2, 6));
    EXPECT_EQ(subnet.gbps("gpu1:leaf1"), 100) << "mlx5_2 comes before mlx5_10";
    EXPECT_EQ(subnet.gbps("gpu1:leaf1#2"), 400);
    EXPECT_EQ(subnet.gbps("leaf1:S-00000000000000a2#2"), 40);
    EXPECT_EQ(subnet.gbps("H-00000000000000b3:S-00000000000000a2"), 1);
    EXPECT_THAT(subnet.said, HasSubstr("left out 1 aggregation nodes"));
}

TEST(Topology, InfiniBandPortsCountEachCableOnce)
{
    const LoadedFabric subnet(read_file(sample("ibnetdiscover/ports.out")));

    EXPECT_THAT(subnet.counts, ElementsAre(2, 1, 2));
    EXPECT_EQ(subnet.gbps("n2:S-00000000000000a1"), 32);
}

TEST(Topology, CsvNamesThatRepeatAcrossPodsAreDifferentSwitches)
{
    const LoadedFabric table(read_file(sample("tiers/pods.csv")));

    EXPECT_EQ(table.error, "");
    EXPECT_THAT(table.counts, ElementsAre(3, 7, 10));
    EXPECT_EQ(table.gbps("b1:p2/s2"), 400);
    EXPECT_THAT(table.said, HasSubstr("names under \"Leaf Switch\" repeat"));
    EXPECT_THAT(table.said, HasSubstr("name no tier: \"Notes\""));
}

TEST(Topology, ReadsTheSameHoweverTheFileWasSaved)
{
    for (const char *name : {"slurm/block.conf", "ibnetdiscover/records.out", "tiers/pods.csv",
                             "ibnetdiscover/ports.out", "scenario/cables.yaml"}) {
        const std::string text = read_file(sample(name));
        std::string utf16 = "\xff\xfe";
        std::string upper = text;

        for (const char byte : text)
            utf16 += std::string{byte, '\0'};
        std::transform(text.begin(), text.end(), upper.begin(), toupper);
        for (const std::string &variant :
             {as_windows_saves(text), "# note\n\n" + replace_all(text, "\n", "\n\n# note\n"), utf16,
              text.substr(0, text.size() - 1), text.starts_with("fabric") ? text : upper}) {
            const LoadedFabric loaded(variant);

            EXPECT_EQ(loaded.error, "") << variant;
            EXPECT_EQ(loaded.counts, LoadedFabric(text).counts) << variant;
        }
    }
}

TEST(Topology, AFaultIsNamedWithItsLine)
{
    const std::pair<const char *, const char *> cases[] = {
        {"SwitchName=a Nodes=n1\nSwitchName=t Switches=a,b\n",
         "f:2: switch \"b\" has no SwitchName"},
        {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2\n", "f:2: \"a\" is defined twice"},
        {"SwitchName=a Nodes=n1 # old\rSwitchName=b Nodes=n2\r", "f:1: a carriage return"},
        {"SwitchName=a Node=n1\n", "f:1: found \"Node\""},
        {"SwitchName=a\u00a0Nodes=n1\n", "f:1: the value of SwitchName runs into the next key"},
        {"SwitchName=a Nodes=n[2-1]\n", "f:1: \"n[2-1]\" has a bad range"},
        {"host,leaf\nn1,s1\nn2,\n", "f:3: this row has nothing under \"leaf\""},
        {"Switch 8 \"S-01\"\n[1] \"H-0", "f:2: expected [PORT]"},
        {"fabric: {file: f}", "lead in a circle"},
        {"fabric:\n  hosts: a\n  cables: [{from: a, to: b, rate: 1Gbps}]",
         "f:3: the fabric has no switch or host \"b\""},
        {"just some words\n", "f:1: not a topology"},
        {"", "f: the file is empty"},
    };

    for (const auto &[text, message] : cases)
        EXPECT_THAT(LoadedFabric(text).error, HasSubstr(message));
}

TEST(Topology, OnlyTheFabricOfAScenarioIsRead)
{
    const LoadedFabric loaded(read_file(sample("scenario/everything.yaml")));

    EXPECT_THAT(loaded.counts, ElementsAre(4, 10, 32));
    EXPECT_EQ(loaded.gbps("h3:leaf3"), 100) << "the second rail of the second pod";
    EXPECT_EQ(loaded.gbps("spine3:core1#2"), 400);
    EXPECT_EQ(loaded.gbps("spine3:core0"), -1);
    EXPECT_DOUBLE_EQ(loaded.fabric.goodput, 0.956);
}

// The forms that Slurm has beside a plain topology.conf.
#include "tests/model/topology/loaded.h"

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(SlurmYaml, ATreeIsReadAsItsTopologyConfIs)
{
    const LoadedFabric tree(read_file(sample("slurm_yaml/tree.yaml")));

    EXPECT_EQ(tree.error, "");
    EXPECT_THAT(tree.counts, ElementsAre(8, 3, 10));
    EXPECT_EQ(tree.gbps("g05:leaf2"), 400);
    EXPECT_EQ(tree.gbps("leaf1:top"), 400);
}

TEST(SlurmYaml, OfSeveralTopologiesSlurmsDefaultIsTaken)
{
    const std::string text = read_file(sample("slurm_yaml/several.yaml"));
    const LoadedFabric marked(text);
    const LoadedFabric unmarked(replace_all(text, "default: true", "default: No"));

    EXPECT_THAT(marked.counts, ElementsAre(8, 0, 8));
    EXPECT_EQ(marked.gbps("n6:b2"), 400);
    EXPECT_THAT(marked.said, HasSubstr("taking Slurm's default, \"racks\""));
    EXPECT_THAT(unmarked.counts, ElementsAre(6, 1, 6));
    EXPECT_THAT(unmarked.said, HasSubstr("taking Slurm's default, \"ethernet\""));
}

TEST(SlurmYaml, AFlatDefaultGivesWayToTheOnlyTopologyWithSwitches)
{
    const std::string flat = "- {topology: any, cluster_default: true, flat: true}\n";
    const std::string tree =
        "- {topology: ib, tree: {switches: [{switch: s, children: null, nodes: \"n[1-2]\"}]}}\n";
    const LoadedFabric loaded("%YAML 1.1\n---\n" + flat + tree);

    EXPECT_THAT(loaded.counts, ElementsAre(2, 1, 2));
    EXPECT_THAT(loaded.said, HasSubstr("has no switches: taking \"ib\""));
    EXPECT_THAT(LoadedFabric(flat).error, HasSubstr("f:1: the default topology, \"any\", has no"));
    EXPECT_THAT(LoadedFabric(flat + tree + tree).error, HasSubstr("several others have"));
}

TEST(SlurmYaml, AFaultIsNamedWithItsLine)
{
    const std::string text = read_file(sample("slurm_yaml/tree.yaml"));
    const std::tuple<const char *, const char *, const char *> cases[] = {
        {"children:", "child:", "f:7: unknown key \"child\""},
        {"leaf[1-2]", "leaf[1-3]", "f:6: switch \"leaf3\" has no"},
        {"g[05-08]", "ALL", "f:10: ALL means every node"},
        {"true", "maybe", "f:3: cluster_default is \"maybe\""},
    };

    for (const auto &[right, wrong, message] : cases)
        EXPECT_THAT(LoadedFabric(replace_all(text, right, wrong)).error, HasSubstr(message));
}

TEST(Scontrol, NodesAboveTheLeavesAreNoCables)
{
    const std::string text = read_file(sample("slurm/scontrol.txt"));

    EXPECT_THAT(LoadedFabric(text).counts, ElementsAre(8, 3, 10));
    EXPECT_THAT(LoadedFabric(replace_all(text, "04]\n", "04] Switches=(null)\n")).counts,
                ElementsAre(8, 3, 10));
    EXPECT_THAT(LoadedFabric(text.substr(0, text.find(" Switches="))).error,
                HasSubstr("f:3: a switch above Level=0 needs Switches="));
}

TEST(Scontrol, AggregatedBlocksAreNoSwitches)
{
    const LoadedFabric blocks("BlockName=b1 BlockIndex=0 Nodes=n[1-4] BlockSize=4\n"
                              "BlockName=b2 BlockIndex=1 Nodes=n[5-8] BlockSize=4\n"
                              "AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-8] BlockSize=8\n");

    EXPECT_EQ(blocks.error, "");
    EXPECT_THAT(blocks.counts, ElementsAre(8, 0, 8));
}

TEST(Slurm, WhatTheFileDoesNotSpellOutIsRefused)
{
    const std::pair<const char *, const char *> cases[] = {
        {"SwitchName=top Nodes=ALL\n", "f:1: ALL means every node"},
        {"BlockName=b Nodes=n1,all\n", "f:1: all means every node"},
        {"SwitchName=top Nodes=feature{gpu}\n", "f:1: only Slurm can tell"},
        {"RingName=r Nodes=n[1-4] RingSize=4\n", "f:1: RingName belongs to a topology without"},
    };

    for (const auto &[text, message] : cases)
        EXPECT_THAT(LoadedFabric(text).error,
                    AllOf(HasSubstr(message), HasSubstr("scontrol show topology")));
}

struct Include : testing::Test {
    Outcome inspect(const std::string &text) const
    {
        Outcome outcome = run({kTactus, "inspect", scratch.write("topology.conf", text), "--json"});

        outcome.err = replace_all(outcome.err, scratch.path() + "/", "");
        return outcome;
    }

    Scratch scratch;
};

TEST_F(Include, LooksBesideTheFirstFileAndThenBesideItsOwn)
{
    scratch.write("parts/leaves.conf", "include one.conf\nINCLUDE two.conf # new\n");
    scratch.write("one.conf", as_windows_saves("SwitchName=l1 Nodes=g[1-2]\n"));
    scratch.write("parts/one.conf", "SwitchName=wrong Nodes=x\n");
    scratch.write("parts/two.conf", "SwitchName=l2 Nodes=g[3-4]");
    scratch.write("top.conf", "SwitchName=top Switches=l[1-2]\n");

    const Outcome outcome = inspect("Include parts/leaves.conf\nInclude " +
                                    scratch.write("empty.conf", "") + "\nInclude top.conf\n");
    const Json facts(outcome.out);

    EXPECT_EQ(facts["hosts"].number(), 4) << outcome.err;
    EXPECT_EQ(facts["switches"].number(), 3);
    EXPECT_EQ(facts["links"].number(), 6);
}

TEST_F(Include, AFaultIsNamedWithItsOwnFile)
{
    scratch.write("back.conf", "\nInclude ./topology.conf\n");
    scratch.write("leaf.conf", "#\nSwitchName=l1 Nodes=g1\n");

    EXPECT_THAT(inspect("Include back.conf\n").err, HasSubstr("included twice, or in a circle"));
    EXPECT_THAT(inspect("\nInclude absent.conf\n").err,
                HasSubstr("topology.conf:2: cannot include absent.conf: No such file"));
    EXPECT_THAT(inspect("SwitchName=l1 Nodes=g2\nInclude leaf.conf\n").err,
                HasSubstr("leaf.conf:2: \"l1\" is defined twice; it is also at topology.conf:1"));
}

TEST_F(Include, AnOutputNeverReplacesAnIncludedFile)
{
    const std::string leaves = "SwitchName=l1 Nodes=g[1-2]\n";
    const std::string path = scratch.write("leaves.conf", leaves);
    const std::string jobs =
        scratch.write("jobs.yaml", "fabric: {file: topology.conf}\nduration: 1s\njobs:\n"
                                   "  - {name: a, hosts: \"g[1-2]\", steps: [compute: 1s]}\n");

    scratch.write("topology.conf", "Include leaves.conf\n");
    EXPECT_EQ(run({kTactus, "sim", jobs, "--policy", "fair"}).status, 0);
    EXPECT_NE(run({kTactus, "sim", jobs, "--policy", "fair", "--report", path}).status, 0);
    EXPECT_EQ(read_file(path), leaves);
}

#include "tests/model/topology/loaded.h"

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

namespace
{

const std::string kTwoLeaves = "SwitchName=a Nodes=gpu[1-2]\n"
                               "SwitchName=b Nodes=gpu[3-4]\n"
                               "SwitchName=top Switches=a,b\n";

// Each link of the host, as "DEVICE>SWITCH".
std::vector<std::string> nics_of(const LoadedFabric &loaded, const char *name)
{
    const uint32_t host = loaded.node(name);
    std::vector<std::string> nics;

    for (size_t i = 0; host != FABRIC_NONE && i < loaded.fabric.nodes[host].link_count; i++) {
        const char *device = fabric_nic_name(&loaded.fabric, host, i);
        const uint32_t far = loaded.fabric.links[loaded.fabric.nodes[host].links[i]].to;

        nics.push_back(std::string(device ? device : "") + ">" + loaded.fabric.nodes[far].name);
    }
    return nics;
}

} // namespace

TEST(Rails, OneNicIsAssumedAloud)
{
    EXPECT_THAT(LoadedFabric(kTwoLeaves).said,
                HasSubstr("assumed one NIC (set it with --nics and --rails)"));
    EXPECT_THAT(LoadedFabric(kTwoLeaves, with_nics("1")).said, Not(HasSubstr("--nics")));
    EXPECT_THAT(LoadedFabric("host,leaf\nn1,a\nn1,b\n").said, Not(HasSubstr("--nics")));
}

TEST(Rails, NicsAloneShareTheLeafAndItsUplinks)
{
    const LoadedFabric loaded(kTwoLeaves, with_nics("2"));

    EXPECT_THAT(nics_of(loaded, "gpu3"), ElementsAre(">b", ">b"));
    EXPECT_EQ(loaded.gbps("b:top"), 400);
    EXPECT_EQ(loaded.gbps("b:top#2"), -1);
    EXPECT_THAT(loaded.said, HasSubstr("(set it with --rails)"));
    EXPECT_THAT(loaded.said, Not(HasSubstr("ecmp")));
    EXPECT_THAT(loaded.counts, ElementsAre(4, 3, 6)) << "what the file itself holds";
}

TEST(Rails, EveryFormatGetsTheSameRails)
{
    const std::string subnet = "CA 3 1 0xb1 4x NDR - SW 1 2 0xa1 ( 'gpu1 mlx5_9' - 'a' )\n"
                               "SW 1 3 0xa1 4x NDR - SW 2 1 0xa2 ( 'a' - 'top' )\n";
    const std::string cables = "fabric:\n  hosts: gpu1\n  switches: a,top\n  cables:\n"
                               "    - {from: a, to: \"gpu1,top\", rate: 400Gbps}\n";

    for (const std::string &text :
         {kTwoLeaves, std::string("host,leaf,spine\ngpu1,a,top\n"), subnet, cables}) {
        const LoadedFabric loaded(text, with_nics("mlx5_[0-1],mlx5_4:1,mlx5_4:2", 2));

        EXPECT_EQ(loaded.error, "");
        EXPECT_THAT(nics_of(loaded, "gpu1"), ElementsAre("mlx5_0>a/rail0", "mlx5_1>a/rail1",
                                                         "mlx5_4>a/rail0", "mlx5_4:2>a/rail1"));
        EXPECT_EQ(loaded.gbps("a/rail1:top"), 400);
        EXPECT_EQ(loaded.gbps("a/rail1:top#2"), -1);
        EXPECT_EQ(loaded.node(TOPOLOGY_ROOT_NAME), FABRIC_NONE);
    }
    EXPECT_THAT(nics_of(LoadedFabric(cables + "  rails: 2\n"), "gpu1"),
                ElementsAre(">a/rail0", ">a/rail1"));
}

TEST(Rails, KeysBesideAFileMergeWithFlags)
{
    const Scratch scratch;
    const std::string text =
        "fabric:\n  file: " + scratch.write("t.conf", kTwoLeaves) + "\n  nics: [eth1, eth2]\n";

    EXPECT_THAT(nics_of(LoadedFabric(text, with_nics("2", 2)), "gpu4"),
                ElementsAre("eth1>b/rail0", "eth2>b/rail1"));
    EXPECT_THAT(LoadedFabric(text, with_nics("4")).error,
                HasSubstr("f:3: nics is 2 here, but was also given as 4"));
    EXPECT_THAT(LoadedFabric(text, with_nics("eth2,eth1")).error, HasSubstr("f:3: NIC 0 is eth1"));
    EXPECT_THAT(LoadedFabric(text + "  rails: 2\n", with_nics(nullptr, 1)).error,
                HasSubstr("f:4: rails is 2 here"));
}

TEST(Rails, UpperTiersGetCablesForEachRail)
{
    topology_options options = with_nics(nullptr, 4);

    options.uplinks = 2;

    const LoadedFabric loaded("host,leaf,pod,core\nn1,a,p,c\n", options);

    EXPECT_EQ(nics_of(loaded, "n1").size(), 4u);
    EXPECT_EQ(loaded.gbps("a/rail3:p#2"), 400);
    EXPECT_EQ(loaded.gbps("a/rail3:p#3"), -1);
    EXPECT_EQ(loaded.gbps("p:c#8"), 400);
    EXPECT_EQ(loaded.gbps("p:c#9"), -1);
}

TEST(Rails, RailsThatNoSwitchJoinsGetARoot)
{
    const LoadedFabric single("SwitchName=a Nodes=n[1-2]\n", with_nics("2", 2));
    const LoadedFabric blocks(read_file(sample("slurm/block.conf")), with_nics("2", 2));

    EXPECT_EQ(single.gbps("a/rail0:assumed-root"), 400);
    EXPECT_EQ(single.gbps("a/rail1:assumed-root"), 400);
    EXPECT_THAT(single.said, HasSubstr("no switch that joins the rails"));
    EXPECT_EQ(blocks.gbps("b2/rail1:assumed-root"), 400);
    EXPECT_EQ(blocks.gbps("b2/rail1:assumed-root#2"), -1);
}

TEST(Rails, ValuesMustAgreeWithAFileThatListsEachNic)
{
    const std::string text = "host,leaf\nlogin,a\nn1,a\nn1,b\n";
    const LoadedFabric agreed(text, with_nics("eth1,eth2", 2));

    EXPECT_THAT(nics_of(agreed, "n1"), ElementsAre("eth1>a", "eth2>b"));
    EXPECT_THAT(nics_of(agreed, "login"), ElementsAre(">a"));
    EXPECT_THAT(LoadedFabric(text, with_nics("8")).error,
                HasSubstr("f: n1 already has 2 links, but nics is 8"));
    EXPECT_THAT(LoadedFabric(text, with_nics("2", 1)).error,
                HasSubstr("f: the 2 links of n1 already go to 2 switches, but rails is 1"));
}

TEST(Rails, AdaptersDescriptionsNameTheNics)
{
    const std::string text = "CA 3 1 0xb1 4x NDR - SW 1 1 0xa1 ( 'n1 mlx5_0' - 'a' )\n"
                             "CA 4 2 0xb1 4x NDR - SW 2 1 0xa2 ( 'n1 mlx5_0' - 'b' )\n"
                             "CA 5 1 0xb2 4x NDR - SW 1 2 0xa1 ( 'n2 HCA-1' - 'a' )\n"
                             "CA 6 1 0xb3 4x NDR - SW 2 2 0xa2 ( 'n2 HCA-2' - 'b' )\n";
    const LoadedFabric plain(text);
    const LoadedFabric told(text, with_nics("mlx5_0:2,mlx5_0"));

    EXPECT_THAT(nics_of(plain, "n1"), ElementsAre("mlx5_0>a", "mlx5_0:2>b"));
    EXPECT_THAT(nics_of(plain, "n2"), ElementsAre(">a", ">b"));
    EXPECT_EQ(fabric_find_nic(&plain.fabric, plain.node("n1"), "mlx5_0:2"), 1u);
    EXPECT_EQ(fabric_nic_name(&plain.fabric, plain.node("n1"), 2), nullptr);
    EXPECT_EQ(nics_of(told, "n1"), nics_of(plain, "n1"));
    EXPECT_THAT(nics_of(told, "n2"), ElementsAre("mlx5_0:2>a", "mlx5_0>b"));
    EXPECT_THAT(LoadedFabric(text, with_nics("mlx5_0,mlx5_1")).error,
                HasSubstr("gives n1 the NIC mlx5_0:2, which nics does not list"));
}

TEST(Rails, RegularFabricsTakeNames)
{
    const LoadedFabric loaded("fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 0, "
                              "host_link: 1Gbps, rails: 2, nics: [mlx5_3, mlx5_0]}");

    EXPECT_THAT(nics_of(loaded, "h1"), ElementsAre("mlx5_3>leaf0", "mlx5_0>leaf1"));
}

TEST(Rails, AFaultIsNamedWithItsLine)
{
    const std::string start = "fabric:\n  hosts: x,y\n  switches: a,b\n  cables:\n"
                              "    - {from: x, to: a, rate: 1Gbps}\n";
    const std::pair<const char *, const char *> cases[] = {
        {"  nics: 0", "f:6: "},
        {"  nics: 65", "f:6: "},
        {"  nics: []", "f:6: give a count of NICs, or their names"},
        {"  nics: 4,8", "f:6: \"4\" is not a NIC's name"},
        {"  nics: eth0:0", "f:6: \"eth0:0\" is not a NIC's name"},
        {"  nics: eth[0-64]", "f:6: too many NICs"},
        {"  nics: [eth0, \"eth0:1\"]", "f:6: the NIC \"eth0\" is listed twice"},
        {"  nics: 4\n  rails: 3", "nics (4) must be a multiple of rails (3)"},
        {"    - {from: y, to: \"a,b\", rate: 1Gbps, nic: eth0}", "f:6: y has two NICs called eth0"},
        {"    - {from: a, to: b, rate: 1Gbps, nic: eth0}", "f:6: these cables reach no host"},
        {"    - {from: \"y,a\", to: b, rate: 1Gbps}\n  rails: 2", "which of \"a\" and \"b\""},
    };

    for (const auto &[end, message] : cases)
        EXPECT_THAT(LoadedFabric(start + end).error, HasSubstr(message));
}

// Input past a limit is refused before the work that it asks for is done.
#include "tests/model/topology/loaded.h"

using testing::HasSubstr;

static void expect_refused(const std::string &text, const char *message,
                           const topology_options &options = {})
{
    const LoadedFabric loaded(text, options);

    EXPECT_THAT(loaded.error, HasSubstr(message)) << text.substr(0, 200);
    EXPECT_EQ(loaded.fabric.link_count, 0u) << text.substr(0, 200);
}

TEST(Limits, ListsAreAddedUpBeforeAnyIsExpanded)
{
    std::string conf;
    std::string slurm_yaml = "- topology: t\n  tree:\n    switches:\n";
    std::string yaml = "fabric:\n  hosts: n[1-1000000]\n  switches: s[0-8]\n  cables:\n";

    for (int i = 0; i < 9; i++) {
        const std::string name = "s" + std::to_string(i);

        conf += "SwitchName=" + name + " Nodes=n[1-1000000]\n";
        slurm_yaml += "    - {switch: " + name + ", nodes: \"n[1-1000000]\"}\n";
        yaml += "  - {from: \"n[1-1000000]\", to: " + name + ", rate: 1Gbps}\n";
    }
    for (const std::string &text : {conf, slurm_yaml, yaml}) {
        const LoadedFabric loaded(text);

        EXPECT_THAT(loaded.error, HasSubstr("9000000 cables; the limit is 8000000"));
        EXPECT_EQ(loaded.fabric.node_count, 0u);
    }
    expect_refused("fabric: {hosts: \"n[0-1000000]\", cables: []}", "1000001 hosts; the limit");
}

TEST(Limits, UplinksAreMultipliedBeforeAnyCableIsLaid)
{
    std::string blocks;
    std::string table = "host,leaf,spine\n";

    for (int i = 0; i < 2000; i++) {
        const std::string number = std::to_string(i);

        blocks += "BlockName=b" + number + " Nodes=n" + number + "\n";
        table += "n" + number + ",l" + number + ",s\n";
    }
    for (const std::string &text : {blocks, table})
        expect_refused(text, "cables; the limit", {.uplinks = 4096});
}

TEST(Limits, RailsAreMultipliedBeforeAnyCableIsLaid)
{
    topology_options options = with_nics("64", 64);
    std::string conf = "SwitchName=top Switches=l[1-40]\n";

    for (int i = 1; i <= 40; i++)
        conf += "SwitchName=l" + std::to_string(i) + " Nodes=n" + std::to_string(i) + "\n";
    expect_refused("fabric:\n  hosts: n\n  switches: l,s[1-40]\n  cables:\n"
                   "  - {from: n, to: l, rate: 1Gbps}\n"
                   "  - {from: l, to: \"s[1-40]\", rate: 1Gbps, count: 4096}\n",
                   "10485824 cables; the limit", options);
    options.uplinks = 4096;
    expect_refused(conf, "10488320 cables; the limit", options);
}

TEST(Limits, AListingMayHoldMoreDevicesThanOneSubnetCanAddress)
{
    std::string text = "Switch 1 \"S-1\"\n[1] \"H-1\"[1]\n";

    for (int i = 2; i <= 100001; i++)
        text += "Ca 1 \"H-" + std::to_string(i) + "\"\n";

    const LoadedFabric loaded(text);

    EXPECT_EQ(loaded.error, "");
    EXPECT_THAT(loaded.counts, testing::ElementsAre(1, 1, 1));
}

TEST(Limits, AListingOfMoreThanTenFullSubnetsIsRefused)
{
    std::string text;

    for (int i = 0; i <= 500000; i++)
        text += "Ca 1 \"H-" + std::to_string(i) + "\"\n";
    expect_refused(text, "f:500001: too large for InfiniBand");
}

TEST(Limits, ATableIsNotReadPastItsHosts)
{
    std::string text = "host,leaf\n";

    for (int i = 0; i < 1100000; i++)
        text += std::to_string(i) + ",l\n";
    expect_refused(text + "x,\"", "at least 1000001 hosts");
}

TEST(Limits, RailLeavesAreCountedBeforeAnyIsMade)
{
    std::string table = "host,leaf,spine\n";

    for (int i = 0; i < 16000; i++)
        table += "n" + std::to_string(i) + ",l" + std::to_string(i) + ",s\n";
    EXPECT_THAT(LoadedFabric(table, with_nics("64", 64)).error,
                HasSubstr("1024001 switches; the limit"));
}

#include "tests/model/topology/loaded.h"

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// One switch with an adapter of each description, as `ibnetdiscover -p` lists it.
static std::string subnet_of(const std::vector<std::string> &descriptions,
                             bool counts_ports = false)
{
    std::string text;

    for (size_t i = 1; i <= descriptions.size(); i++) {
        const std::string number = std::to_string(i);
        const std::string adapter = "CA 9 " + (counts_ports ? number : "1") + " 0xb" + number;
        const std::string port = "SW 1 " + number + " 0xa1";

        text += adapter + " 4x NDR - " + port + " ( '" + descriptions[i - 1] + "' - 'leaf' )\n";
        text += port + " 4x NDR - " + adapter + " ( 'leaf' - '" + descriptions[i - 1] + "' )\n";
    }
    return text;
}

TEST(Adapters, ThoseThatClaimOneDeviceAreNotOneHost)
{
    for (const char *device : {" mlx5_0", " HCA-1"}) {
        const std::string clone = std::string("ubuntu") + device;
        const LoadedFabric subnet(subnet_of({clone, clone, "ubuntu mlx5_1", "g0 mlx5_0"}));

        EXPECT_THAT(subnet.counts, ElementsAre(4, 1, 4));
        EXPECT_EQ(subnet.node("ubuntu"), FABRIC_NONE);
        EXPECT_NE(subnet.node("g0"), FABRIC_NONE);
        EXPECT_THAT(subnet.said, HasSubstr("3 ports claim to be in \"ubuntu\""));
    }
}

TEST(Adapters, TheTwoPortsOfOneCardAreInOneHost)
{
    const LoadedFabric subnet(subnet_of({"g0 mlx4_0", "g0 mlx4_0"}, true));

    EXPECT_THAT(subnet.counts, ElementsAre(1, 1, 2));
    EXPECT_STREQ(fabric_nic_name(&subnet.fabric, subnet.node("g0"), 1), "mlx4_0:2");
    EXPECT_EQ(subnet.said, "");
}

TEST(Adapters, ANodeNameMapMayPutTheMakerAfterTheHost)
{
    for (const char *rest : {"  MT4123 ConnectX6", " (Mellanox HCA)", " ConnectX-7", ""}) {
        const LoadedFabric subnet(
            subnet_of({std::string("g0") + rest, std::string("login") + rest}));

        ASSERT_NE(subnet.node("g0"), FABRIC_NONE) << rest;
        EXPECT_NE(subnet.node("login"), FABRIC_NONE);
        EXPECT_EQ(fabric_nic_name(&subnet.fabric, subnet.node("g0"), 0), nullptr);
        EXPECT_THAT(subnet.said, Not(HasSubstr("adapters")));
    }
    EXPECT_NE(LoadedFabric(subnet_of({"bluefield1 mlx5_0"})).node("bluefield1"), FABRIC_NONE);
}

TEST(Adapters, AModelOrAPlaceInTheDescriptionIsNoDevice)
{
    for (const std::string start : {"g0 DGX-H100", "g0 rack2"}) {
        const LoadedFabric subnet(subnet_of({start + " mlx5_0", start + " mlx5_1"}));

        ASSERT_THAT(subnet.counts, ElementsAre(1, 1, 2)) << start;
        EXPECT_STREQ(fabric_nic_name(&subnet.fabric, subnet.node("g0"), 1), "mlx5_1");
    }
    for (const std::vector<std::string> &pair :
         {std::vector<std::string>{"g0 DGX-H100", "g0 DGX-H100"},
          {"g0 u12 HCA-1", "g0 u12 HCA-2"},
          {"g0 mlx5_0 p1", "g0 mlx5_0 p2"}})
        EXPECT_THAT(LoadedFabric(subnet_of(pair)).counts, ElementsAre(1, 1, 2)) << pair[0];
}

TEST(Ibnetdiscover, ACarriageReturnIsRefusedOnlyWhereItHidesALine)
{
    const std::string text = subnet_of({"g0 mlx5_0", "g1 mlx5_0"});

    EXPECT_THAT(LoadedFabric("$ \r$ ibnetdiscover -p\r\n" + text + "$ \rexit\r\n").counts,
                ElementsAre(2, 1, 2));
    EXPECT_THAT(LoadedFabric("\n# old\r" + text).error, HasSubstr("f:2: a carriage return"));
}

TEST(Adapters, AFactorysTextNamesNoHost)
{
    for (const char *text : {"MT4129 ConnectX7   Mellanox Technologies", "NVIDIA ConnectX-7",
                             "ConnectX-5 VPI", "QLogic Infiniband HCA", "localhost mlx5_0"}) {
        const LoadedFabric subnet(subnet_of({text, text}));

        EXPECT_THAT(subnet.counts, ElementsAre(2, 1, 2)) << text;
        EXPECT_THAT(subnet.said, HasSubstr("2 adapters name no host"));
    }
}

TEST(Adapters, GatheringThoseThatNameNoDeviceIsNoted)
{
    const LoadedFabric subnet(subnet_of({"g0 (Mellanox HCA)", "g0 (Mellanox HCA)"}));

    EXPECT_THAT(subnet.counts, ElementsAre(1, 1, 2));
    EXPECT_THAT(subnet.said, HasSubstr("assumed that g0 is one host with 2 NICs"));
}

TEST(Iblinkinfo, GivesEachActiveCableOnceWithItsSpeed)
{
    const LoadedFabric subnet(read_file(sample("iblinkinfo/two-leaves.txt")));

    EXPECT_EQ(subnet.error, "");
    EXPECT_THAT(subnet.counts, ElementsAre(2, 2, 4));
    EXPECT_EQ(subnet.gbps("g0:leaf0"), 400);
    EXPECT_EQ(subnet.gbps("g0:leaf0#2"), 100);
    EXPECT_EQ(subnet.gbps("leaf0:leaf1"), 40);
    EXPECT_EQ(subnet.gbps("g1:leaf1"), 32);
    EXPECT_STREQ(fabric_nic_name(&subnet.fabric, subnet.node("g0"), 1), "mlx5_1");
    EXPECT_THAT(subnet.said, HasSubstr("left out 1 ports"));
}

TEST(Iblinkinfo, WhatItCannotTellIsRefused)
{
    const std::string text = read_file(sample("iblinkinfo/two-leaves.txt"));

    EXPECT_THAT(LoadedFabric(text.substr(text.find('\n'))).error, HasSubstr("without -l"));
    EXPECT_THAT(LoadedFabric(text + replace_all(text, "0x0", "0x1")).error,
                HasSubstr("f:13: two devices have LID 10"));
    EXPECT_THAT(LoadedFabric(text.substr(0, text.size() - 10)).error, HasSubstr("f:11: expected"));
}

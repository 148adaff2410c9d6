#include "tests/support/sysfs_tree.h"

#include <algorithm>
#include <sstream>

extern "C" {
#include "agent/nic/ethtool.h"
#include "agent/nic/list.h"
}

static std::string names_in(const struct nic_list &list)
{
    std::string names;

    for (size_t i = 0; i < list.count; i++)
        names += std::string(i ? " " : "") + nic_name(&list.nics[i]).text;
    return names;
}

TEST(Nics, AreTheActiveRdmaPortsInOrderOrElseThePhysicalInterfaces)
{
    const SysfsTree sysfs;
    struct nic_list list = {};

    EXPECT_FALSE(nic_list_discover(&list, sysfs.root()));
    sysfs.add_interface("eth0", "up", "25000");
    sysfs.add_interface("eth1", "down", "100000");
    sysfs.add_interface("eth2", "up", "4294967295");
    sysfs.add_interface("veth0", "up", "100000");
    sysfs.make_virtual("veth0");
    sysfs.add_port("mlx5_0", "1: DOWN");
    EXPECT_TRUE(nic_list_discover(&list, sysfs.root()));
    EXPECT_EQ(names_in(list), "eth0");
    EXPECT_EQ(nic_list_fastest_bps(&list, sysfs.root()), 25000000000u);

    sysfs.add_port("mlx5_10");
    sysfs.add_port("mlx5_2");
    EXPECT_TRUE(nic_list_discover(&list, sysfs.root()));
    EXPECT_EQ(names_in(list), "mlx5_2:1 mlx5_10:1");
}

TEST(Nics, KeepTheirNumbersWhenOneGoesDown)
{
    const SysfsTree sysfs;
    struct nic_list list = {};

    sysfs.add_port("mlx5_0");
    sysfs.add_port("mlx5_1");
    nic_list_discover(&list, sysfs.root());
    sysfs.add_port("mlx5_0", "1: DOWN");
    EXPECT_FALSE(nic_list_discover(&list, sysfs.root()));
    EXPECT_EQ(names_in(list), "mlx5_0:1 mlx5_1:1");
}

TEST(Nics, CanBeListedInAnyOrderAndSkipped)
{
    const SysfsTree sysfs;
    struct nic_list list;
    struct error error;

    sysfs.add_port("mlx5_1");
    ASSERT_TRUE(nic_list_parse(&list, "mlx5_1,-,mlx5_0:2,-,eth0", sysfs.root(), &error));
    EXPECT_EQ(names_in(list), "mlx5_1:1 - mlx5_0:2 - eth0");
    for (const char *bad : {"", "a,,b", "a:0", "a:x", "../a", "mlx5_1,mlx5_1:1"})
        EXPECT_FALSE(nic_list_parse(&list, bad, sysfs.root(), &error)) << bad;
}

TEST(Nics, CountWordsOfFourBytesAndKnowNothingFromWhatIsNoCount)
{
    const SysfsTree sysfs;
    const auto port = [&] {
        return Json(run({kTactus, "inspect", sysfs.root(), "--json"}).out)["counters"][0];
    };

    sysfs.add_port("mlx5_0");
    sysfs.set_port("mlx5_0", "counters/port_xmit_data", "250");
    sysfs.set_port("mlx5_0", "counters/port_xmit_wait", "3");
    sysfs.set_port("mlx5_0", "hw_counters/rp_cnp_handled", "5");
    sysfs.set_port("mlx5_0", "hw_counters/np_ecn_marked_roce_packets", "7");
    EXPECT_EQ(port()["sent_bytes"].number(), 1000);
    EXPECT_EQ(port()["waits"].number() + port()["cnps"].number() * port()["marks"].number(), 38);
    EXPECT_TRUE(port()["received_bytes"].is_null());
    for (const char *text :
         {"N/A (no PMA)", "", "-1", "12x", "99999999999999999999", "4294967295"}) {
        sysfs.set_port("mlx5_0", "counters/port_xmit_data", text);
        EXPECT_TRUE(port()["sent_bytes"].is_null()) << text;
    }
    sysfs.set_port("mlx5_0", "counters_ext/port_xmit_data_64", "5000000000");
    EXPECT_EQ(port()["sent_bytes"].number(), 2e10);
}

TEST(Pauses, AreFramesReceivedAndNeitherTheirDurationNorThoseSent)
{
    for (const char *name : {"rx_pause_ctrl_phy", "rx_prio3_pause", "rx_pfc_frames"})
        EXPECT_TRUE(ethtool_counts_pauses(name)) << name;
    for (const char *name : {"tx_pause_ctrl_phy", "rx_prio3_pause_duration", "rx_bytes"})
        EXPECT_FALSE(ethtool_counts_pauses(name)) << name;
}

// A veth has no pauses, but one of its statistics is the index of its peer, which we can choose.
TEST(Pauses, AreReadFromARealDriversStatistics)
{
    const std::string script = "PATH=$PATH:/usr/sbin:/sbin; ip link add name near index 76 type "
                               "veth peer name far index 77 && exec \"$0\" "
                               "--gtest_filter=Pauses.AreReadFromARealDriversStatistics";

    if (getenv("TACTUS_TEST_HAS_VETH")) {
        const auto is_peer = [](const char *name) { return strcmp(name, "peer_ifindex") == 0; };

        EXPECT_EQ(ethtool_sum("near", is_peer).value, 77u);
        EXPECT_FALSE(ethtool_sum("near", ethtool_counts_pauses).is_known);
        EXPECT_FALSE(ethtool_sum("absent", is_peer).is_known);
        return;
    }
    if (run({"/usr/bin/unshare", "-Urn", "true"}).status != 0)
        SKIP_OUTSIDE_CI("this machine allows no user namespaces");

    const Outcome inside = run({"/usr/bin/unshare", "-Urn", "sh", "-c", script,
                                std::filesystem::read_symlink("/proc/self/exe")},
                               {"TACTUS_TEST_HAS_VETH=1"});
    EXPECT_EQ(inside.status, 0) << inside.out << inside.err;
}

#include "tests/support/samples.h"
#include "tests/support/sysfs_tree.h"

#include <algorithm>
#include <sstream>

extern "C" {
#include "agent/nic/ethtool.h"
#include "agent/nic/list.h"
#include "scheduler/scrape/parser.h"
}

static std::string names_in(const struct nic_list &list)
{
    std::string names;

    for (size_t i = 0; i < list.count; i++)
        names += std::string(i ? " " : "") + nic_name(&list.nics[i]).text;
    return names;
}

static Json inspect_counters(const std::string &path)
{
    return Json(run({kTactus, "inspect", path, "--json"}).out);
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
    const auto port = [&] { return inspect_counters(sysfs.root())["counters"][0]; };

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

TEST(Exposition, ReadsSnmpExporterAsItIsSavedAnywhere)
{
    const Scratch scratch;
    const std::string text = read_file(sample("prometheus/snmp.prom"));

    for (const std::string &saved :
         {text, "\xef\xbb\xbf\n" + replace_all(text, "\n", "\r\n\r\n")}) {
        const Json summary = inspect_counters(scratch.write("saved", saved));
        const Json uplink = summary["counters"].find("port", "swp49");
        const Json downlink = summary["counters"].find("port", "swp1");

        EXPECT_EQ(summary["samples"].number(), 9);
        EXPECT_EQ(uplink["sent_bytes"].number(), 1.5e12);
        EXPECT_EQ(uplink["speed_bps"].number(), 4e11);
        EXPECT_EQ(uplink["description"].string(), "to spine0, \"row 3\"");
        EXPECT_EQ(uplink["state"].string(), "up");
        EXPECT_EQ(downlink["sent_bytes"].number(), 7000);
        EXPECT_TRUE(downlink["received_bytes"].is_null());
        EXPECT_EQ(downlink["state"].string(), "down");
    }
}

TEST(Exposition, RefusesWhatIsGarbledOrCutOffWithItsLine)
{
    for (const std::string &bad :
         {std::string("<html>\n"), std::string("a{b=\"c} 1\n"), std::string("a{b} 1\n"),
          std::string("a\n"), std::string("a 1 2 3\n"), std::string("a 1x\n"),
          std::string("a 1\0\n", 5), std::string("a 12"), std::string(70000, 'a')}) {
        const std::string text = "fine 1\n" + bad;
        struct scrape_parser parser = {};
        struct error error;

        EXPECT_FALSE(scrape_parser_feed(&parser, text.data(), text.size(), &error) &&
                     scrape_parser_finish(&parser, &error))
            << bad;
        EXPECT_THAT(error.text, testing::StartsWith("2: "));
        scrape_parser_clear(&parser);
    }
}

// The figure of `inspect` that a key of expected.tsv stands for.
static double counters_figure(const Json &summary, const std::string &key)
{
    const size_t first_dot = key.find('.');
    const size_t last_dot = key.rfind('.');
    const std::string what = key.substr(last_dot + 1);
    const Json port =
        summary["counters"].find("port", key.substr(0, first_dot) + ":" +
                                             key.substr(first_dot + 1, last_dot - first_dot - 1));

    if (what == "xmit_bytes")
        return port["sent_bytes"].is_null() ? -1 : port["sent_bytes"].number();
    if (what == "rate_gbps")
        return port["speed_bps"].number() / 1e9;
    return summary[what == "series" ? "counted_ports"
                   : what == "sum"  ? "sent_bytes"
                                    : what]
        .number();
}

TEST(PublicCounters, GiveTheExpectedFigures)
{
    SKIP_WITHOUT_PUBLIC_DATA();

    std::istringstream expected(read_file(public_file("expected.tsv")));
    int checked = 0;

    for (std::string line, file, key, value; std::getline(expected, line);) {
        std::istringstream(line) >> file >> key >> value;
        if (!line.starts_with("telemetry/"))
            continue;

        /* The table has taken a byte 0x1c inside a label for the end of a line, which it is not. */
        const double false_lines =
            key == "samples" ? double(std::ranges::count(read_file(public_file(file)), '\x1c')) : 0;

        EXPECT_EQ(counters_figure(inspect_counters(public_file(file)), key),
                  value == "unavailable" ? -1 : std::stod(value) - false_lines)
            << line;
        checked++;
    }
    EXPECT_GE(checked, 22);
}

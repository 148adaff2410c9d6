#include "tests/support/samples.h"

#include <map>

extern "C" {
#include "model/topology/topology.h"
#include "scheduler/scrape/scrape.h"
}

using testing::HasSubstr;

class Matching : public testing::Test
{
protected:
    using Found = std::map<std::string, std::string>; // from port to link

    Matching()
    {
        load_fabric(scratch.write(
            "fabric", "fabric:\n  leaf_spine: {leaves: 1, hosts_per_leaf: 12, spines: 1, "
                      "uplinks: 2, host_link: 1Gbps, spine_link: 1Gbps}\n"));
    }

    ~Matching() override
    {
        scrape_config_clear(&config);
        fabric_clear(&fabric);
    }

    void load_fabric(const std::string &path)
    {
        fabric_clear(&fabric);
        ASSERT_TRUE(fabric_load(&fabric, path.c_str(), &error)) << error.text;
    }

    bool load_config(const std::string &keys)
    {
        scrape_config_clear(&config);
        return scrape_config_load(
            &config,
            scratch
                .write("config",
                       "targets:\n  - url: http://me:secret@127.0.0.1/x?secret\n    " + keys + "\n")
                .c_str(),
            &fabric, &error);
    }

    Found find(const std::string &text, const std::string &keys = "node: leaf0")
    {
        struct scrape_parser parser = {};
        Found found;

        EXPECT_TRUE(load_config(keys) &&
                    scrape_parser_feed(&parser, text.data(), text.size(), &error))
            << error.text;

        std::vector<struct match> matches(map_count(&parser.ports));
        matches.resize(matching_find(&parser, config.targets, &fabric, matches.data(), &remark));
        for (const struct match &match : matches)
            found[match.port->name] = fabric_link_name(&fabric, match.link).text;
        scrape_parser_clear(&parser);
        return found;
    }

    static std::string port(int index, const std::string &alias)
    {
        const std::string number = std::to_string(index);

        return "ifHCOutOctets{ifIndex=\"" + number + "\",ifName=\"swp" + number + "\",ifAlias=\"" +
               alias + "\"} 1\n";
    }

    Scratch scratch;
    struct fabric fabric = {};
    struct scrape_config config = {};
    struct error error;
    struct error remark;
};

TEST_F(Matching, FindsTheNeighbourThatADescriptionNames)
{
    EXPECT_EQ(find(port(1, "to-H1:eth0") + port(2, "h10") + port(3, "h2-7") + port(4, "h3 was h4") +
                   port(5, "")),
              (Found{{"swp1", "leaf0:h1"}, {"swp2", "leaf0:h10"}}));
    EXPECT_THAT(remark.text, HasSubstr("12 of 14 links, such as leaf0:h0"));
}

TEST_F(Matching, PairsParallelCablesInOrderOnlyWhenEachHasAPort)
{
    EXPECT_EQ(find(port(10, "spine0") + port(9, "spine0")),
              (Found{{"swp9", "leaf0:spine0"}, {"swp10", "leaf0:spine0#2"}}));
    EXPECT_EQ(find(port(9, "spine0")), Found{});
    EXPECT_EQ(find(port(8, "spine0") + port(9, "spine0") + port(10, "spine0")), Found{});
}

TEST_F(Matching, TheOperatorsListComesFirstByNameOrIndex)
{
    EXPECT_EQ(find(port(1, "h5") + port(2, "") + port(3, "h0") + port(4, "spine0"),
                   "node: leaf0\n    ports: {swp1: h0, 2: spine0}"),
              (Found{{"swp1", "leaf0:h0"}, {"swp2", "leaf0:spine0"}, {"swp4", "leaf0:spine0#2"}}));
}

TEST_F(Matching, SaysWhyNothingMatched)
{
    EXPECT_EQ(find(port(1, "h1") + port(1, "h1")), Found{});
    EXPECT_THAT(remark.text, HasSubstr("twice"));
    find(port(1, "h1"), "");
    EXPECT_THAT(remark.text, HasSubstr("give the target a `node`"));
    find("up 1\n");
    EXPECT_THAT(remark.text, HasSubstr("shows no port"));
    find("infiniband_switch_uplink_info{guid=\"1\",port=\"1\",switch=\"other\"} 1\n", "");
    EXPECT_THAT(remark.text, HasSubstr("no switch or host \"other\""));
}

TEST_F(Matching, KnowsAManagedInfinibandSwitchWithoutBeingTold)
{
    EXPECT_EQ(find(read_file(sample("prometheus/infiniband.prom")), ""),
              (Found{{"1", "leaf0:h0"}}));
}

TEST_F(Matching, JoinsThePublicScrapeToThePublicTopologyOfTheSameSite)
{
    SKIP_WITHOUT_PUBLIC_DATA();
    load_fabric(public_file("topology/ibnetdiscover-p-small.out"));
    EXPECT_EQ(find(read_file(public_file("telemetry/infiniband_exporter-switch.prom")), ""),
              (Found{{"1", "ib-i1l1s01:ib-i1l2s01"},
                     {"10", "ib-i1l1s01:o0001"},
                     {"11", "ib-i1l1s01:o0002"},
                     {"35", "ib-i4l1s01:p0001"}}));
    EXPECT_STREQ(remark.text, "");
}

TEST_F(Matching, ABadListIsRefusedWithItsLine)
{
    const std::pair<const char *, const char *> cases[] = {
        {"node: leaf9", "config:3: the fabric has no switch or host \"leaf9\""},
        {"ports: {a: h0}", "config:3: say whose ports"},
        {"node: leaf0\n    ports: {a: h99}", "config:4: the fabric has no link leaf0:h99"},
        {"node: leaf0\n    ports: {a: h0, b: h0}", "config:4: leaf0:h0 is already on the port a"},
        {"node: leaf0\n  - url: file:///x", "config:4: a target's URL must start with http"},
        {"node: leaf0\nca_file: absent.pem", "config:4: cannot read "},
        {"node: leaf0\nca_file: .", "is not a file"},
        {"ca_file: config", "config:3: ca_file is for a URL that starts with https://"},
        {"node: leaf0\ninterval: 1ms", "config:4: 1ms is not from 10ms"},
    };

    for (const auto &[keys, message] : cases) {
        EXPECT_FALSE(load_config(keys));
        EXPECT_THAT(error.text, HasSubstr(message));
    }
}

TEST_F(Matching, MessagesKeepAUrlsSecrets)
{
    ASSERT_TRUE(load_config("node: leaf0"));
    EXPECT_STREQ(scrape_target_name(config.targets, &fabric).text, "leaf0 at 127.0.0.1/x");
}

TEST_F(Matching, ADescriptionOrAConfigMayLeaveOutTheDomain)
{
    load_fabric(scratch.write(
        "conf", "SwitchName=leaf0.net Nodes=g[0-2].a.example,g2.b.example,g3,10.0.0.1\n"));

    EXPECT_EQ(find(port(1, "to g0:eth1") + port(2, "g1.b.example") + port(3, "g2") +
                   port(4, "g3.a.example") + port(5, "rack 10")),
              (Found{{"swp1", "leaf0.net:g0.a.example"}, {"swp4", "leaf0.net:g3"}}));
    EXPECT_EQ(find(port(1, ""), "node: leaf0\n    ports: {swp1: g1}"),
              (Found{{"swp1", "leaf0.net:g1.a.example"}}));
    ASSERT_FALSE(load_config("node: leaf0\n    ports: {swp1: g2}"));
    EXPECT_THAT(error.text, HasSubstr("could be g2.a.example or g2.b.example"));
}

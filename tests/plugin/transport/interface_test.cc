#include "tests/plugin/transport/fixture.h"

#include <arpa/inet.h>
#include <span>

extern "C" {
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/selector.h"
}

using testing::ElementsAre;

TEST(Selector, ReadsListsAsNcclDoes)
{
    const std::vector<std::tuple<const char *, const char *, int, bool>> cases = {
        {nullptr, "mlx5_0", 1, true},
        {"mlx5", "mlx5_10", 1, true},
        {"mlx4,mlx5_1", "mlx5_10", 1, true},
        {"=mlx5_1", "mlx5_10", 1, false},
        {"=mlx5_0,mlx5_1", "mlx5_1", 1, true},
        {"^mlx5_1", "mlx5_10", 1, false},
        {"^=mlx5_1", "mlx5_10", 1, true},
        {"^=mlx5_0,mlx5_1", "mlx5_1", 1, false},
        {"mlx5_0:2", "mlx5_0", 1, false},
        {"mlx5_0:2,mlx5_0:1", "mlx5_0", 1, true},
        {"eth0:5", "eth0", -1, true},
        {"mlx5_0::0:1", "mlx5_0", 1, true},
        {"mlx5_0:2:0:1", "mlx5_0", 1, false},
        {",", "mlx5_0", 1, true},
        {"^", "mlx5_0", 1, false},
        {"ib,,", "eth0", -1, false},
        {"mlx5_0_and_more", "mlx5_0", 1, false},
    };
    for (const auto &[list, name, port, admitted] : cases)
        EXPECT_EQ(selector_admits(list, name, port), admitted) << (list ? list : "") << " " << name;
}

// Chooses among interfaces that exist only as a list.
class Interfaces : public TransportTest
{
protected:
    void SetUp() override
    {
        TransportTest::SetUp();
        unsetenv("NCCL_SOCKET_IFNAME");
        add("lo", "127.0.0.1");
    }

    void add(const char *name, const char *text, unsigned flags = IFF_RUNNING)
    {
        const bool is_v6 = strchr(text, ':');
        Entry *previous = entries_.empty() ? nullptr : &entries_.back();
        Entry &entry = entries_.emplace_back();
        entry.ip = parse(text);
        entry.mask = parse(is_v6 ? "ffff:ffff::" : "255.255.255.0");
        entry.link = {nullptr, const_cast<char *>(name), flags, &entry.ip.any, &entry.mask.any};
        if (previous)
            previous->link.ifa_next = &entry.link;
    }

    std::vector<std::string> chosen()
    {
        interfaces found;
        error failure;
        if (!interfaces_choose(&entries_.front().link, &found, &failure))
            return {failure.text};
        std::vector<std::string> lines;
        for (const interface &each : std::span(found.items, found.count))
            lines.push_back(std::string(each.name) + " " + address_format(&each.address).text);
        return lines;
    }

private:
    struct Entry {
        ifaddrs link;
        address ip;
        address mask;
    };

    static address parse(const char *text)
    {
        address parsed = {};
        parsed.any.sa_family = AF_INET;
        if (inet_pton(AF_INET, text, &parsed.v4.sin_addr) != 1) {
            parsed.any.sa_family = AF_INET6;
            inet_pton(AF_INET6, text, &parsed.v6.sin6_addr);
        }
        return parsed;
    }

    std::list<Entry> entries_;
};

TEST_F(Interfaces, PreferInfiniBandThenEthernetThenDockerThenLoopback)
{
    add("virbr0", "192.0.2.9");
    EXPECT_THAT(chosen(), ElementsAre("lo 127.0.0.1"));
    add("docker0", "192.0.2.1");
    EXPECT_THAT(chosen(), ElementsAre("docker0 192.0.2.1"));
    add("eth0", "192.0.2.2");
    add("eth1", "192.0.2.3");
    add("ib0", "192.0.2.4", 0);
    EXPECT_THAT(chosen(), ElementsAre("eth0 192.0.2.2", "eth1 192.0.2.3"));
    add("ib1", "192.0.2.5");
    EXPECT_THAT(chosen(), ElementsAre("ib1 192.0.2.5"));
}

TEST_F(Interfaces, FollowTheNamesAndFamilyThatAreSet)
{
    add("eth0", "192.0.2.2");
    add("ib0", "192.0.2.4");
    add("eth0", "2001:db8::2");
    add("eth0", "fe80::2");
    set("NCCL_SOCKET_IFNAME", "^ib,lo");
    EXPECT_THAT(chosen(), ElementsAre("eth0 192.0.2.2"));
    set("NCCL_SOCKET_FAMILY", "AF_INET6");
    EXPECT_THAT(chosen(), ElementsAre("eth0 2001:db8::2"));
    set("NCCL_SOCKET_IFNAME", "ib");
    EXPECT_THAT(chosen(), ElementsAre(testing::StartsWith("NCCL_SOCKET_IFNAME=ib matches no")));
}

TEST_F(Interfaces, FollowTheSubnetOfTheRoot)
{
    add("eth0", "192.0.2.2");
    add("eth1", "198.51.100.2");
    add("eth2", "2001:db8::2");
    set("NCCL_COMM_ID", "198.51.100.77:5000");
    EXPECT_THAT(chosen(), ElementsAre("eth1 198.51.100.2"));
    set("NCCL_COMM_ID", "[2001:db8::77]:5000");
    EXPECT_THAT(chosen(), ElementsAre("eth2 2001:db8::2"));
}

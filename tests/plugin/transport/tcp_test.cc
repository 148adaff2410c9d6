#include "tests/plugin/transport/contract.h"

#include <filesystem>
#include <netinet/tcp.h>

extern "C" {
#include "plugin/transport/host/rendezvous.h"
#include "plugin/transport/tcp/connection.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(Tcp, NetContract, testing::Values(&tcp_transport));

class Tcp : public TransportTest
{
protected:
    // The socket that the transport opened to connect.
    static int connect_sender(Link &link, int traffic_class = NCCL_UNSET)
    {
        const std::vector<int> before = open_descriptors();
        EXPECT_TRUE(drive([&] { return link.try_connect(traffic_class); }));
        std::vector<int> opened = open_descriptors();
        std::erase_if(opened, [&](int fd) { return std::ranges::count(before, fd) > 0; });
        return opened.at(0);
    }

    static int option(int fd, int level, int name)
    {
        int value = -1;
        socklen_t bytes = sizeof value;
        getsockopt(fd, level, name, &value, &bytes);
        return value;
    }

    static tcp_tuning tuning()
    {
        interfaces found;
        error failure;
        tcp_device device = {};
        if (interfaces_find(&found, &failure))
            tcp_device_describe(&device, &found.items[0]);
        return device.tuning;
    }
};

TEST_F(Tcp, TakesSpeedAndPciPathFromSysfs)
{
    set_sysfs("class/net/lo/speed", "100000");
    set_sysfs("devices/pci0000:00/0000:00:03.0/vendor", "0x15b3");
    std::filesystem::create_symlink("../../../devices/pci0000:00/0000:00:03.0",
                                    sysfs_path("class/net/lo/device"));
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);

    EXPECT_STREQ(properties().name, "lo");
    EXPECT_EQ(properties().speed_mbps, 100000);
    EXPECT_EQ(properties().pci_path, sysfs_path("devices/pci0000:00/0000:00:03.0"));
}

TEST_F(Tcp, AssumesTenGigabitsOfAVirtualInterface)
{
    set_sysfs("class/net/lo/speed", "-1");
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    EXPECT_EQ(properties().speed_mbps, 10000);
    EXPECT_EQ(properties().pci_path, nullptr);
}

TEST_F(Tcp, ReportsPayloadOverFrame)
{
    EXPECT_EQ(tcp_goodput_ppm(1500, AF_INET), 1448 * 1000000LL / 1514);
    EXPECT_EQ(tcp_goodput_ppm(9000, AF_INET6), 8928 * 1000000LL / 9014);
    EXPECT_EQ(tcp_goodput_ppm(0, AF_INET), 0);
}

TEST_F(Tcp, FixesTheBufferOfASlowLinkOnly)
{
    set_sysfs("class/net/lo/speed", "1000");
    EXPECT_EQ(tuning().buffer_bytes, 256000);
    EXPECT_EQ(tuning().unsent_bytes, 128000);
    EXPECT_STREQ(tuning().congestion, "cubic");

    set("TACTUS_TCP_SPEED", "25Gbps");
    set("TACTUS_TCP_CONGESTION", "reno");
    EXPECT_EQ(tuning().buffer_bytes, 0);
    EXPECT_EQ(tuning().unsent_bytes, 781250);
}

TEST_F(Tcp, KeepsTheHostsCongestionControlOnAFastLinkAndMoreUnsentUnderBbr)
{
    const bool has_bbr = read_file("/proc/sys/net/ipv4/tcp_congestion_control").starts_with("bbr");

    set("TACTUS_TCP_SPEED", "25Gbps");
    EXPECT_STREQ(tuning().congestion, "");
    EXPECT_EQ(tuning().unsent_bytes, has_bbr ? 3125000 : 781250);
}

TEST_F(Tcp, AppliesItsVariablesAndTheTrafficClassToTheSocket)
{
    set("TACTUS_TCP_BUFFER", "100KB");
    set("TACTUS_TCP_CONGESTION", "reno");
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    Link link(*table_);
    const int fd = connect_sender(link, 104);

    char congestion[CONGESTION_NAME_BYTES] = "";
    socklen_t bytes = sizeof congestion;
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion, &bytes);
    EXPECT_STREQ(congestion, "reno");
    EXPECT_EQ(option(fd, SOL_SOCKET, SO_SNDBUF), 2 * 100000) << "the kernel doubles it";
    EXPECT_EQ(option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT), 50000);
    EXPECT_EQ(option(fd, IPPROTO_TCP, TCP_NODELAY), 1);
    EXPECT_EQ(option(fd, IPPROTO_IP, IP_TOS), 104);
}

TEST_F(Tcp, WarnsOfBadVariablesAndGoesOn)
{
    set("TACTUS_TCP_SPEED", "400");
    set("TACTUS_TCP_BUFFER", "2B");
    set("TACTUS_TCP_CONGESTION", "nonesuch");
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("ignoring TACTUS_TCP_SPEED"),
                                        HasSubstr("ignoring TACTUS_TCP_BUFFER"),
                                        HasSubstr("ignoring TACTUS_TCP_CONGESTION")));
    EXPECT_TRUE(Link(*table_).establish());
}

TEST_F(Tcp, SplitsFramesAnywhereWhenItsBufferIsTiny)
{
    set("TACTUS_TCP_BUFFER", "4KiB");
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    std::vector<const End::Request *> receives;
    for (size_t size = 0; size < 600; size++) {
        link.sender.send(pattern(size, size));
        receives.push_back(&link.receiver.receive(600));
    }
    ASSERT_TRUE(link.finish());
    for (size_t size = 0; size < receives.size(); size++)
        ASSERT_EQ(receives[size]->message(), pattern(size, size));
}

TEST_F(Tcp, CarriesBytesOverIpv6)
{
    set("NCCL_SOCKET_FAMILY", "AF_INET6");
    if (start(tcp_transport) != NCCL_SUCCESS)
        GTEST_SKIP() << "loopback has no IPv6 address here";
    Link link(*table_);
    EXPECT_EQ(option(connect_sender(link), SOL_SOCKET, SO_DOMAIN), AF_INET6);
    ASSERT_TRUE(link.establish());

    link.sender.send(pattern(100000, 1));
    const End::Request &receive = link.receiver.receive(100000);
    ASSERT_TRUE(link.finish());
    EXPECT_TRUE(receive.message() == pattern(100000, 1));
}

TEST_F(Tcp, FailsToStartWhereNoInterfaceMatches)
{
    set("NCCL_SOCKET_IFNAME", "=nonesuch0");
    EXPECT_NE(start(tcp_transport), NCCL_SUCCESS);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("NCCL_SOCKET_IFNAME==nonesuch0 matches no")));
}

TEST_F(Tcp, NamesTheRemedyWhenTooManyTagsShareAConnection)
{
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    for (int tag = 0; tag < MAX_TAGS; tag++) {
        link.sender.send(Bytes(1), tag);
        link.receiver.receive(1, tag);
    }
    ASSERT_TRUE(link.finish());

    link.sender.send(Bytes(1), MAX_TAGS);
    EXPECT_FALSE(link.finish());
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("NCCL_NET_SHARED_COMMS=0")));
}

TEST_F(Tcp, RefusesGpuMemory)
{
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.sender.memory_type = NCCL_POINTER_CUDA;
    link.sender.send(Bytes(8));
    EXPECT_EQ(link.sender.result, NCCL_INVALID_ARGUMENT);
}

TEST_F(Tcp, DialsAgainAfterARefusal)
{
    invitation invited = {
        .address = {.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}}};
    socklen_t bytes = sizeof invited.address.v4;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    ASSERT_EQ(bind(listener, &invited.address.any, bytes), 0);
    getsockname(listener, &invited.address.any, &bytes);

    const retry_policy policy = retry_policy_of_sockets();
    dialer dialing;
    fault failure = {};
    error unused;
    ASSERT_TRUE(dialer_open(&dialing, &invited, &policy, &unused));
    const auto has_ended = [&] { return dialer_finish(&dialing, &failure) || failure.result; };

    ASSERT_TRUE(drive([&] { return has_ended() || dialing.retry.count == 2; }));
    listen(listener, 1);
    ASSERT_TRUE(drive(has_ended));
    EXPECT_EQ(failure.result, NCCL_SUCCESS);
    EXPECT_EQ(dialing.retry.count, 2);
    line_close(&dialing.line);
    close(listener);
}

TEST_F(Tcp, DoesNotDialAgainForANewTagOnceThePeerHasGone)
{
    set("NCCL_SOCKET_RETRY_SLEEP_MSEC", "1000000");
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.sender.send(Bytes(8), 1);
    link.receiver.receive(8, 1);
    ASSERT_TRUE(link.finish());

    link.receiver.close();
    link.sender.send(Bytes(8), 2);
    EXPECT_TRUE(link.drive_until([&] { return link.sender.result == NCCL_REMOTE_ERROR; }));
}

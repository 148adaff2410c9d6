// What ZeroMQ does with peers that stop reading, or come back while their old connection lingers.
#include "tests/support/support.h"

#include <filesystem>
#include <msgpack.h>
#include <zmq.h>

extern "C" {
#include "common/rpc/channel.h"
}

class Channels : public testing::Test
{
protected:
    void SetUp() override
    {
        ASSERT_TRUE(channel_listen(&server, endpoint.c_str(), &fault)) << fault.text;
    }

    ~Channels() override
    {
        for (struct channel *each : {&client, &successor, &server})
            channel_close(each);
    }

    // Returns what the server knows it by.
    struct peer introduce(struct channel &channel)
    {
        struct peer from = {};

        EXPECT_TRUE(channel_connect(&channel, endpoint.c_str(), &fault)) << fault.text;
        EXPECT_TRUE(eventually([&] { return channel_send(&channel, nullptr, &note); }));
        EXPECT_TRUE(eventually([&] { return hears(server, &from); }));
        return from;
    }

    bool hears(struct channel &channel, struct peer *from = nullptr)
    {
        struct message heard;

        return channel_receive(&channel, from, &heard, &fault) == CHANNEL_MESSAGE;
    }

    Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("server");
    const std::string padding = std::string(4000, 'x');
    const struct message note = {MESSAGE_REPLY, {.reply = {false, padding.c_str()}}};
    struct channel server = {};
    struct channel client = {};
    struct channel successor = {};
    struct error fault;
};

TEST_F(Channels, ZeroMQsOwnHeartbeatsAreOff)
{
    introduce(client);
    for (void *socket : {server.socket, client.socket}) {
        int interval_ms = -1;
        size_t length = sizeof interval_ms;

        ASSERT_EQ(zmq_getsockopt(socket, ZMQ_HEARTBEAT_IVL, &interval_ms, &length), 0);
        EXPECT_EQ(interval_ms, 0);
    }
}

TEST_F(Channels, AStalledReaderCostsABoundedQueueAndLosesOnlyWhatWasReportedDropped)
{
    struct peer reader = introduce(client);
    size_t down_count = 0;
    size_t up_count = 0;

    for (int i = 0; i < 20000; i++) {
        down_count += channel_send(&server, &reader, &note);
        up_count += channel_send(&client, nullptr, &note);
    }
    // Two queues of 256, and what the kernel holds.
    EXPECT_LT(down_count, 3000U);
    EXPECT_LT(up_count, 3000U);
    EXPECT_TRUE(eventually([&] {
        while (hears(client))
            down_count--;
        while (hears(server, &reader))
            up_count--;
        return down_count == 0 && up_count == 0;
    }));
    EXPECT_TRUE(eventually([&] { return channel_send(&server, &reader, &note); }));
}

TEST_F(Channels, APeerThatComesBackIsHeardWhileItsOldConnectionStillStands)
{
    introduce(client);

    const struct peer anew = introduce(successor);

    ASSERT_TRUE(channel_send(&server, &anew, &note));
    EXPECT_TRUE(eventually([&] { return hears(successor); }));
    EXPECT_FALSE(hears(client));
}

// In namespaces of its own, where the test can say what names mean.
TEST(SchedulersAddress, MayBeOfEitherFamily)
{
    const Scratch scratch;
    const std::string script = R"(
        PATH=$PATH:/usr/sbin:/sbin
        ip link set lo up && ip address add fd00::5/128 dev lo nodad || exit
        mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/nsswitch" /etc/nsswitch.conf || exit
        TACTUS_TEST_HAS_NAMES=1 exec "$0" --gtest_filter=SchedulersAddress.*)";

    if (!getenv("TACTUS_TEST_HAS_NAMES")) {
        if (run({"/usr/bin/unshare", "-Urnm", "true"}).status != 0 ||
            access("/proc/net/if_inet6", F_OK) != 0)
            SKIP_OUTSIDE_CI("this machine allows no user namespaces, or has no IPv6");
        scratch.write("hosts", "fd00::5 six both\n127.0.0.5 four both\n");
        scratch.write("nsswitch", "hosts: files\n");

        const Outcome inside =
            run({"/usr/bin/unshare", "-Urnm", "sh", "-c", script,
                 std::filesystem::read_symlink("/proc/self/exe"), scratch.path()});
        EXPECT_EQ(inside.status, 0) << inside.out << inside.err;
        return;
    }

    const std::pair<std::string, std::string> cases[] = {{"[::]", "six"},
                                                         {"[::]", "[fd00::5]"},
                                                         {"[::]", "four"},
                                                         {"0.0.0.0", "both"},
                                                         {"[fd00::5]", "both"}};
    int port = 7400;

    for (const auto &[address, host] : cases) {
        const std::string suffix = ":" + std::to_string(port++);
        const std::string endpoint = "tcp://" + host + suffix;
        const Process agent(
            {kTactus, "agent", "--scheduler", endpoint, "--socket", scratch.path(suffix)});
        const Process scheduler(
            {kTactus, "scheduler", "--insecure", "--listen", "tcp://" + address + suffix});

        EXPECT_TRUE(eventually([&] {
            return Json(run({kTactus, "status", "--json", "--scheduler", endpoint}).out)["agents"]
                       .number() == 1;
        })) << endpoint
            << " at " << address << ": " << scheduler.err() << agent.err();
    }
}

TEST(SchedulersAddress, NeedsBracketsAroundAnIpv6Literal)
{
    struct error fault;

    EXPECT_TRUE(channel_check_endpoint("tcp://[fe80::1%eth0]:7400", &fault));
    ASSERT_FALSE(channel_check_endpoint("tcp://fd00::5:7400", &fault));
    EXPECT_THAT(fault.text, testing::HasSubstr("write tcp://[ADDRESS]:PORT"));
}

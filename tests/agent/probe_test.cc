// When a probe pings, on an injected clock.
#include "tests/support/support.h"

#include <msgpack.h>
#include <zmq.h>

extern "C" {
#include "agent/probe.h"
#include "common/base/clock.h"
}

class Probe : public testing::Test
{
protected:
    void SetUp() override
    {
        listen();
        start();
    }

    ~Probe() override
    {
        probe_close(&subject);
        channel_close(&scheduler);
    }

    void listen()
    {
        ASSERT_TRUE(channel_listen(&scheduler, endpoint.c_str(), &fault)) << fault.text;
    }

    void start()
    {
        probe_stop(&subject);
        ASSERT_TRUE(probe_start(&subject, endpoint.c_str(), nullptr, &fault)) << fault.text;
        ASSERT_TRUE(comes_to_be_connected(true));
    }

    bool comes_to_be_connected(bool is_connected) const
    {
        return eventually([&] { return channel_can_send(&subject.channel) == is_connected; });
    }

    bool pings_after(int64_t delay_ns)
    {
        now_ns += delay_ns;
        EXPECT_FALSE(probe_has_answer(&subject, nullptr, now_ns));
        return probe_deadline_ns(&subject) != NEVER_NS;
    }

    void answer()
    {
        const message reply = {MESSAGE_REPLY, {.reply = {false, ""}}};
        message ping;
        peer caller;

        ASSERT_TRUE(eventually([&] {
            return channel_receive(&scheduler, &caller, &ping, &fault) == CHANNEL_MESSAGE;
        }));
        ASSERT_TRUE(channel_send(&scheduler, &caller, &reply));
        ASSERT_TRUE(eventually([&] { return probe_has_answer(&subject, nullptr, now_ns); }));
    }

    Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    channel scheduler = {};
    probe subject = {};
    struct error fault = {};
    int64_t now_ns = SECOND_NS;
};

TEST_F(Probe, PingsOnceASecond)
{
    EXPECT_TRUE(pings_after(0));
    EXPECT_FALSE(pings_after(SECOND_NS - 1));
    EXPECT_TRUE(pings_after(1));
}

TEST_F(Probe, PingsARestartedSchedulerAtOnce)
{
    ASSERT_TRUE(pings_after(0));
    channel_close(&scheduler);
    ASSERT_TRUE(comes_to_be_connected(false));
    ASSERT_FALSE(pings_after(SECOND_NS / 2));
    listen();
    ASSERT_TRUE(comes_to_be_connected(true));
    EXPECT_TRUE(pings_after(0));
}

TEST_F(Probe, RestsLongerAfterEachReturnThatFails)
{
    ASSERT_TRUE(pings_after(0));
    for (const int64_t rest_s : {4, 8, 16, 32, 32}) {
        answer();
        start();
        ASSERT_FALSE(pings_after(rest_s * SECOND_NS - 1)) << rest_s;
        ASSERT_TRUE(pings_after(1)) << rest_s;
    }
}

TEST_F(Probe, DoesNotRestAfterAReturnThatWorked)
{
    ASSERT_TRUE(pings_after(0));
    answer();
    probe_close(&subject);
    start();
    EXPECT_TRUE(pings_after(0));
}

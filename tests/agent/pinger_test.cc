// When a pinger pings, over real sockets and on an injected clock.
#include "tests/support/support.h"

#include <msgpack.h>
#include <zmq.h>

extern "C" {
#include "agent/channel_line.h"
#include "agent/pinger.h"
#include "common/base/clock.h"
}

class Pinger : public testing::Test
{
protected:
    void SetUp() override
    {
        listen();
        ASSERT_EQ(serve_after(0), PING_UNANSWERED);
        ASSERT_TRUE(comes_to_be_connected(true));
    }

    ~Pinger() override
    {
        line.line.close(&line.line);
        channel_close(&scheduler);
    }

    void listen()
    {
        ASSERT_TRUE(channel_listen(&scheduler, endpoint.c_str(), &fault)) << fault.text;
    }

    bool comes_to_be_connected(bool is_connected) const
    {
        return eventually([&] { return channel_can_send(&line.channel) == is_connected; });
    }

    ping_answer serve_after(int64_t delay_ns)
    {
        return pinger_serve(&subject, nullptr, now_ns += delay_ns);
    }

    bool pings_after(int64_t delay_ns)
    {
        const int64_t planned_ns = subject.next_ping_ns;

        serve_after(delay_ns);
        return subject.next_ping_ns > std::max(planned_ns, now_ns);
    }

    ping_answer hear(bool is_unsteady)
    {
        const message reply = {MESSAGE_REPLY, {.reply = {.text = "", .is_unsteady = is_unsteady}}};
        ping_answer answer = PING_UNANSWERED;
        message ping;
        peer caller;

        EXPECT_TRUE(pings_after(SECOND_NS));
        EXPECT_TRUE(eventually([&] {
            return channel_receive(&scheduler, &caller, &ping, &fault) == CHANNEL_MESSAGE;
        }));
        EXPECT_TRUE(channel_send(&scheduler, &caller, &reply));
        eventually([&] { return (answer = serve_after(0)) != PING_UNANSWERED; });
        return answer;
    }

    Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    channel scheduler = {};
    channel_line line = channel_line_make(nullptr);
    pinger subject = {&line.line, endpoint.c_str()};
    struct error fault = {};
    int64_t now_ns = SECOND_NS;
};

TEST_F(Pinger, PingsTwiceASecond)
{
    EXPECT_TRUE(pings_after(0));
    EXPECT_FALSE(pings_after(SECOND_NS / 2 - 1));
    EXPECT_TRUE(pings_after(1));
}

TEST_F(Pinger, PingsARestartedSchedulerAtOnce)
{
    ASSERT_TRUE(pings_after(0));
    channel_close(&scheduler);
    ASSERT_TRUE(comes_to_be_connected(false));
    ASSERT_FALSE(pings_after(SECOND_NS / 4));
    listen();
    ASSERT_TRUE(comes_to_be_connected(true));
    EXPECT_TRUE(pings_after(0));
}

TEST_F(Pinger, HearsWhetherTheSchedulerIsSteady)
{
    EXPECT_EQ(hear(true), PING_UNSTEADY);
    EXPECT_EQ(hear(false), PING_STEADY);
}

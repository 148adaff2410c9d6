// The attributor at sizes and ages that its bounds are for.
#include "tests/support/support.h"

#include <atomic>
#include <msgpack.h>
#include <thread>

extern "C" {
#include "analysis/attribution/attributor.h"
}

// Every job sends from h0 to h1, which takes 8 ms for each MB.
class Store : public testing::Test
{
protected:
    static constexpr int64_t kStartNs = 600000 * SECOND_NS;

    Store()
    {
        take({RECORD_START, {.start = {kStartNs, "tactus"}}});
        for (const char *host : {"h0", "h1"})
            take({RECORD_CABLE, {.cable = {host, "switch", true, false, 0, 1e9}}});
    }

    ~Store() override
    {
        attributor_destroy(attributor);
        store_destroy(store);
        msgpack_zone_free(zone);
    }

    void take(const struct record &record)
    {
        ASSERT_TRUE(attributor_take(attributor, &record, &error)) << error.text;
    }

    void send(uint64_t job, uint64_t bytes, int64_t ready_ns, int64_t took_ns, int64_t held_ns = 0)
    {
        const std::string name = "j" + std::to_string(job);
        const struct record_flow flow = {"h0", "h1", 0, 0, 1};

        take({RECORD_PATTERN, {.pattern = {job, name.c_str(), "0", 1, 1, "", 2, 0, 1, &flow, 1}}});
        take({RECORD_COLLECTIVE,
              {.collective = {job, bytes, ready_ns, ready_ns + took_ns, 0, "", held_ns}}});
    }

    bool explain(int64_t at_ns, int64_t window_ns, const char *job = "j1")
    {
        struct request request = {.job = job, .duration_ns = window_ns};

        request.tenant = "";
        request.at_unix_ns = at_ns ? kStartNs + at_ns : 0;
        attributor_finish(attributor);
        return store_explain(store, &request, zone, &answer, &error);
    }

    double lost_s(const std::string &cause) const
    {
        double sum_s = 0;

        for (size_t i = 0; i < answer.cause_count; i++)
            sum_s += cause_name(answer.causes[i].cause) == cause ? answer.causes[i].lost_s : 0;
        return sum_s;
    }

    struct attribution_store *store = store_create(nullptr);
    struct attributor *attributor = attributor_create(store);
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct explanation answer = {};
    struct error error;
};

TEST_F(Store, LosesNoTimeWhenCollectivesAreTooManyToKeepApart)
{
    const int count = 20000;

    for (int64_t i = 0; i < count; i++) {
        for (uint64_t job : {1U, 2U})
            send(job, 10000, i * 160 * MICROSECOND_NS, 160 * MICROSECOND_NS);
    }
    ASSERT_TRUE(explain(0, 60 * SECOND_NS)) << error.text;
    EXPECT_EQ(answer.collectives, uint64_t(count));
    EXPECT_NEAR(answer.solo_s, 1.6, 1e-6);
    EXPECT_NEAR(lost_s("job"), 1.6, 1e-3);
}

TEST_F(Store, KeepsTheSumOverMoreContendersThanItCanName)
{
    for (uint64_t job = 1; job <= 21; job++)
        send(job, 1000000, 0, 21 * 8 * MILLISECOND_NS);
    ASSERT_TRUE(explain(0, SECOND_NS)) << error.text;
    EXPECT_NEAR(lost_s("job"), 20 * 0.008, 1e-6);
    EXPECT_STREQ(answer.causes[0].job, "");
    EXPECT_STRNE(answer.causes[1].job, "");
}

TEST_F(Store, BlamesPacingForAHoldThatLetNobodyPast)
{
    send(1, 1000000, 0, 30 * MILLISECOND_NS, 20 * MILLISECOND_NS);
    ASSERT_TRUE(explain(0, SECOND_NS)) << error.text;
    EXPECT_NEAR(lost_s("pacing"), 0.020, 1e-6);
    EXPECT_NEAR(lost_s("unexplained"), 0.002, 1e-6);
}

TEST_F(Store, BlamesALinkThatIsDown)
{
    send(1, 1000000, 0, 30 * MILLISECOND_NS);
    take({RECORD_LINK, {.link = {.link = "switch:h1", .to_ns = SECOND_NS, .is_down = true}}});
    ASSERT_TRUE(explain(0, SECOND_NS)) << error.text;
    EXPECT_NEAR(lost_s("degraded_link"), 0.022, 1e-6);
    EXPECT_STREQ(answer.causes[0].links[0].name, "switch:h1");
}

TEST_F(Store, GoesBackTwoHoursByTheMinute)
{
    const int64_t minute_ns = 60 * SECOND_NS;

    for (int64_t time_ns = 0; time_ns < 180 * minute_ns; time_ns += 10 * SECOND_NS) {
        const bool has_contender = time_ns / minute_ns == 100;

        send(1, 1000000, time_ns, (has_contender ? 16 : 8) * MILLISECOND_NS);
        if (has_contender)
            send(2, 1000000, time_ns, 16 * MILLISECOND_NS);
    }
    ASSERT_TRUE(explain(100 * minute_ns + 30 * SECOND_NS, 10 * SECOND_NS)) << error.text;
    EXPECT_EQ(answer.collectives, 6U);
    EXPECT_NEAR(lost_s("job"), 6 * 0.008, 1e-6);
    EXPECT_STREQ(answer.causes[0].job, "j2");
    ASSERT_TRUE(explain(102 * minute_ns, 10 * SECOND_NS)) << error.text;
    EXPECT_EQ(answer.cause_count, 0U);
    EXPECT_FALSE(explain(30 * minute_ns, 10 * SECOND_NS));
}

TEST_F(Store, DropsJobsLongEndedToMakeRoomForNewOnes)
{
    for (int64_t job = 1; job <= 2100; job++)
        send(uint64_t(job), 1000000, job * SECOND_NS, 8 * MILLISECOND_NS);
    EXPECT_TRUE(explain(0, SECOND_NS, "j2100")) << error.text;
    EXPECT_TRUE(explain(0, SECOND_NS, "j100")) << error.text;
    EXPECT_FALSE(explain(0, SECOND_NS, "j1"));
}

// In a scheduler the recorder's lock mostly orders the two threads, which hides races from
// ThreadSanitizer. Here only the store's own lock does.
TEST_F(Store, CanBeReadWhileItIsWritten)
{
    const int64_t seconds = 300;
    struct request request = {.job = "j1", .duration_ns = 60 * SECOND_NS};
    std::atomic<bool> is_kept = false;
    std::thread keeper([&] {
        for (int64_t second = 0; second < seconds; second++) {
            for (uint64_t job : {1U, 2U})
                send(job, 1000000, second * SECOND_NS, 16 * MILLISECOND_NS);
        }
        is_kept.store(true, std::memory_order_relaxed);
    });

    request.tenant = "";
    for (bool is_last = false; !is_last; msgpack_zone_clear(zone)) {
        struct status_job job = {"j1", "0"};
        struct error unknown;

        is_last = is_kept.load(std::memory_order_relaxed);
        store_summarise(store, zone, &job);
        if (store_explain(store, &request, zone, &answer, &unknown)) {
            EXPECT_NEAR(answer.solo_s, 0.008 * double(answer.collectives), 1e-6);
        }
    }
    keeper.join();
    ASSERT_TRUE(explain(0, 60 * SECOND_NS)) << error.text;
    EXPECT_EQ(answer.collectives, 60U);
    EXPECT_NEAR(lost_s("job"), 60 * 0.008, 1e-5);
}

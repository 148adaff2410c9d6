#include "tests/scheduler/site.h"

#include <random>

TEST_F(Site, AHostsRanksAreReportedAsOne)
{
    const Job job = start_job("a", {"h0", "h0", "h0", "h1"});
    struct host *host = agents["h0"].host;
    struct report report;

    for (size_t rank = 0; rank < 3; rank++)
        job[rank]->ready(kBytes, 3, now_ns);
    host_report(host, &report, now_ns);
    ASSERT_EQ(report.member_count, 1u);
    EXPECT_EQ(report.members[0].rank_count, 3u);
    EXPECT_EQ(report.patterns[0].send_count, 3u);
    host_reported(host, true);

    job[0]->done(now_ns);
    job[1]->done(now_ns);
    host_report(host, &report, now_ns);
    EXPECT_EQ(report.event_count, 0u);
    host_reported(host, true);

    job[2]->done(now_ns);
    host_report(host, &report, now_ns);
    ASSERT_EQ(report.event_count, 1u);
    EXPECT_EQ(report.events[0].state, uint32_t{REPORT_DONE});
    EXPECT_EQ(report.pattern_count, 0u);
    host_reported(host, true);
}

TEST_F(Site, AnOrderIsSplitByWhatEachRankSends)
{
    start_scheduler();
    const Job wide = start_job("wide", {"h0", "h0", "h1"});
    const Job other = start_job("other", {"h0", "h1"});

    wide[0]->ready(kBytes, 2, now_ns, 0.75);
    wide[1]->ready(kBytes, 2, now_ns, 0.25);
    ready(other);
    EXPECT_NEAR(wide[0]->rate_bps(now_ns), 3 * wide[1]->rate_bps(now_ns), 10);
    EXPECT_NEAR(4 * wide[1]->rate_bps(now_ns) + other[0]->rate_bps(now_ns), 1e9, 1e7);
}

TEST_F(Site, SendsOfNoCollectiveShareALimitOnlyWithProcessesThatSend)
{
    start_scheduler();
    ask({.command = REQUEST_LIMIT, .job = "a", .rate_bps = 100000000});
    const Job job = start_job("a", {"h0", "h0", "h0", "h1"});
    page_slot *untracked_sends = page_open_slot(job[0]->page, 99, 0, 1, 0);
    const auto stay_held = [&] {
        for (int i = 0; i < 10; i++) {
            untracked_sends->counters.held_ns += HOST_RENEWAL_NS;
            pass(HOST_RENEWAL_NS);
        }
    };

    stay_held();
    EXPECT_EQ(job[0]->limit_bps(now_ns), 100e6);
    job[1]->ready(kBytes, 3, now_ns);
    stay_held();
    EXPECT_EQ(job[0]->limit_bps(now_ns), 50e6);
    EXPECT_EQ(job[1]->limit_bps(now_ns), 50e6);
    pass(2 * GATE_LEASE_NS);
    EXPECT_EQ(job[1]->limit_bps(now_ns), 100e6);
}

TEST_F(Site, AnIdleAgentOnlySendsItsHeartbeat)
{
    start_scheduler();
    const Job job = start_job("a", {"h0", "h1"});

    pass(SECOND_NS);
    agents["h0"].report_count = 0;
    pass(2 * SECOND_NS);
    EXPECT_EQ(agents["h0"].report_count, 4u);
    EXPECT_EQ(job[0]->page->agent_asleep, 1u);
}

TEST_F(Collision, OrdersOfAnotherSessionOrOfAnEarlierStampAreIgnored)
{
    struct host *host = agents["h0"].host;
    struct orders withdrawal = {.session = 99, .stamp_ns = now_ns};

    EXPECT_FALSE(host_obey(host, &withdrawal));
    withdrawal = {.session = 1, .stamp_ns = now_ns - 1};
    EXPECT_FALSE(host_obey(host, &withdrawal));
    withdrawal.stamp_ns = now_ns + SECOND_NS;
    EXPECT_FALSE(host_obey(host, &withdrawal));
    EXPECT_TRUE(is_paced());
    withdrawal.stamp_ns = now_ns;
    EXPECT_FALSE(host_obey(host, &withdrawal));
    withdrawal.serial = UINT64_MAX;
    EXPECT_TRUE(host_obey(host, &withdrawal));
    EXPECT_TRUE(is_free());
}

// The site decodes every report, and throws if the agent lets through what the scheduler refuses.
TEST_F(Collision, AScribbledPageIsCountedAndHarmsNoOtherJob)
{
    const Job vandal = start_job("vandal", {"h0", "h1"});
    std::mt19937 random(1);

    for (int i = 0; i < 400; i++) {
        const size_t reach =
            offsetof(struct page, slots[0].events) + (i % 2 ? 8 * sizeof(page_event) : 0);
        auto *bytes = reinterpret_cast<unsigned char *>(vandal[0]->page);

        vandal[0]->ready(kBytes, 1, now_ns);
        for (int j = 0; j < 20; j++)
            bytes[random() % (i % 40 == 39 ? 4 * sizeof(page_slot) : reach)] = uint8_t(random());
        ring();
        pass(MILLISECOND_NS, {first, second});
    }
    EXPECT_GT(status().page_garbage, 0u);
    detach("h0", *vandal[0]);
    detach("h1", *vandal[1]);
    pass(GATE_LEASE_NS, {first, second});
    ring();
    EXPECT_TRUE(is_paced());
    EXPECT_EQ(job_status("first").collectives, 1u);
    EXPECT_EQ(job_status("first").sent_bytes, first[0]->slot->counters.sent_bytes * 2);
}

TEST_F(Site, ARankThatLagsKeepsTheRateOfTheCollectiveThatItsJobIsWaitingIn)
{
    start_scheduler();
    const Job job = start_job("a", {"h0", "h1", "h1"});
    const Job other = start_job("other", {"h0", "h1"});

    job[2]->ready(kBytes / 10, 0, now_ns);
    job[0]->ready(kBytes / 10, 1, now_ns);
    ready(other);
    job[0]->done(now_ns);
    job[0]->ready(kBytes / 10, 1, now_ns);
    ring();
    ASSERT_NE(job[2]->id, job[0]->id);
    EXPECT_GT(job[0]->rate_bps(now_ns), 0.9e9);
    EXPECT_GT(job[2]->rate_bps(now_ns), 0.9e9);
}

TEST_F(Site, RanksAndHostsWithUnlikeBuffersGetRatesToMatch)
{
    start_scheduler();
    const Job experts = start_job("experts", {"h0", "h0", "h1"});
    const Job other = start_job("other", {"h0", "h1"});

    experts[0]->ready(kBytes / 100, 2, now_ns, 1, COLLECTIVE_ALLTOALL);
    ring();
    experts[1]->ready(3 * kBytes / 100, 2, now_ns, 1, COLLECTIVE_ALLTOALL);
    experts[2]->ready(2 * kBytes / 100, 0, now_ns, 1, COLLECTIVE_ALLTOALL);
    ready(other);

    const double first_bps = experts[0]->rate_bps(now_ns);

    EXPECT_GT(first_bps, 0.2e9);
    EXPECT_NEAR(experts[1]->rate_bps(now_ns), 3 * first_bps, 1e3);
    EXPECT_NEAR(experts[2]->rate_bps(now_ns), 2 * first_bps, 1e3);
}

TEST_F(Site, ARankIsNotLeftAtTheStandingRateWhenALaterCollectiveEndsBeforeItsOwn)
{
    start_scheduler();
    const Job job = start_job("a", {"h0", "h0", "h1"});
    const Job other = start_job("other", {"h0", "h1"});

    ready(other);
    done(other);
    job[0]->ready(kBytes, 2, now_ns, 1, COLLECTIVE_ALLTOALL);
    ring();
    // On its own host a send, and on another a collective of which the first knows nothing.
    for (Sender *later : {job[1], job[2]}) {
        later->collectives = 100;
        later->ready(kBytes / 100, later == job[1] ? 2 : 0, now_ns, 1,
                     later == job[1] ? COLLECTIVE_SENDRECV : COLLECTIVE_ALLTOALL);
        ring();
        done({later});
        pass(2 * HOST_RENEWAL_NS, {{job[0]}});
        EXPECT_GT(job[0]->rate_bps(now_ns), 0.9e9);
    }
}

// What the agents and the scheduler do not say to each other.
#include "tests/scheduler/site.h"

class Economy : public Site
{
protected:
    size_t take_report_count()
    {
        size_t count = 0;

        for (auto &[name, agent] : agents)
            count += std::exchange(agent.report_count, 0);
        return count;
    }

    void iterate(const Job &job, int64_t sending_ns, int64_t computing_ns)
    {
        ready(job);
        pass(sending_ns, {job});
        done(job);
        pass(computing_ns);
    }
};

TEST_F(Economy, AnUncontendedCollectiveCostsTwoMessagesHoweverManyRanksItHas)
{
    std::vector<std::string> hosts;

    for (int rank = 0; rank < 16; rank++)
        hosts.push_back("h" + std::to_string(rank / 2));
    start_scheduler();
    const Job job = start_job("a", hosts);

    iterate(job, 80 * MILLISECOND_NS, 120 * MILLISECOND_NS);
    take_report_count();
    for (int i = 0; i < 10; i++)
        iterate(job, 80 * MILLISECOND_NS, 120 * MILLISECOND_NS);

    const size_t heartbeats = agents.size() * size_t(2 * SECOND_NS / HOST_HEARTBEAT_NS);
    EXPECT_LE(take_report_count(), 10 * 2 + heartbeats);
    pass(HOST_HEARTBEAT_NS);
    EXPECT_EQ(job_status("a").collectives, 11u);
    EXPECT_EQ(job_status("a").sent_bytes, 11 * 16 * kBytes);
}

TEST_F(Economy, AnUncontendedJobIsPacedInMidCollectiveWhenAContenderComes)
{
    start_scheduler();
    const Job old_job = start_job("old", {"h0", "h1", "h2"});

    iterate(old_job, 80 * MILLISECOND_NS, 120 * MILLISECOND_NS);
    ready(old_job, 10 * kBytes);
    pass(3 * GATE_LEASE_NS, {old_job});
    const Job new_job = start_job("new", {"h0", "h1", "h2"});

    ready(new_job);
    for (size_t host = 0; host < 3; host++)
        EXPECT_NEAR(old_job[host]->rate_bps(now_ns) + new_job[host]->rate_bps(now_ns), 1e9, 1e3);
}

TEST_F(Economy, AStandingOrderLapsesDuringComputeAndIsBackInTime)
{
    start_scheduler();
    const Job a = start_job("a", {"h0", "h1"});

    iterate(start_job("b", {"h0", "h1"}), 80 * MILLISECOND_NS, 0);
    pass(3 * SECOND_NS);
    for (int i = 0; i < 4; i++)
        iterate(a, 80 * MILLISECOND_NS, SECOND_NS);
    iterate(a, 80 * MILLISECOND_NS, 400 * MILLISECOND_NS);
    EXPECT_EQ(a[0]->next_rate_bps(now_ns), 0);
    pass(400 * MILLISECOND_NS);
    EXPECT_GT(a[0]->next_rate_bps(now_ns), 0);
}

TEST_F(Economy, ASchedulerThatIsBehindStopsPacingShortCollectivesForAWhile)
{
    start_scheduler();
    const Job job = start_job("a", {"h0", "h1"});

    ready(job);
    ASSERT_EQ(job[0]->page->small_bytes, uint64_t{PAGE_SMALL_BYTES});
    scheduler_note_lag(scheduler, 40 * MILLISECOND_NS);
    host_begin_session(agents["h0"].host, 77);
    exchange();
    EXPECT_GT(job[0]->page->small_bytes, 4000000u);
    pass(5 * SECOND_NS);
    host_begin_session(agents["h0"].host, 78);
    exchange();
    EXPECT_EQ(job[0]->page->small_bytes, uint64_t{PAGE_SMALL_BYTES});
}

TEST_F(Economy, ASchedulerThatIsFarBehindHandsALinkOnWithTheNextRenewal)
{
    start_scheduler();
    const Job left = start_job("left", {"h2", "h3"});
    const Job right = start_job("right", {"h4", "h3"});

    ready(left);
    ready(right);
    pass(10 * MILLISECOND_NS, {left, right});

    const bool left_leads = left[0]->rate_bps(now_ns) > right[0]->rate_bps(now_ns);
    const Job &waiting = left_leads ? right : left;

    scheduler_note_lag(scheduler, 40 * MILLISECOND_NS);
    for (size_t rank = 0; rank < 2; rank++) {
        Sender *sender = (left_leads ? left : right)[rank];
        const Agent &agent = agents[rank == 1 ? "h3" : left_leads ? "h2" : "h4"];

        sender->done(now_ns);
        host_look(agent.host, agent.processes.at(sender), now_ns);
    }
    exchange();
    EXPECT_LT(waiting[0]->rate_bps(now_ns), 0.1e9);
    pass(HOST_RENEWAL_NS, {waiting});
    EXPECT_GT(waiting[0]->rate_bps(now_ns), 0.9e9);
}

// Two jobs that differ only in their past: a scheduler that knew none of it would favour `first`.
TEST_F(Collision, ANewSchedulerGoesOnFromWhatTheOldOneLearned)
{
    const member_policy_snapshot snapshot = {
        .member = 2, .busy_s = 3, .idle_s = 1, .work_s = 0.5, .debt_s = 0.9};
    const struct orders kept = {.session = 1,
                                .stamp_ns = now_ns,
                                .serial = UINT64_MAX,
                                .policy_snapshots = &snapshot,
                                .policy_snapshot_count = 1};

    start_scheduler();
    pass(GATE_LEASE_NS / 2, {first, second});
    ASSERT_GE(first[0]->rate_bps(now_ns), second[0]->rate_bps(now_ns));
    stop_scheduler();
    ring();
    struct orders later = kept;
    later.stamp_ns = now_ns;
    ASSERT_TRUE(host_obey(agents["h0"].host, &later));
    start_scheduler();
    pass(GATE_LEASE_NS / 2, {first, second});
    EXPECT_GT(second[0]->rate_bps(now_ns), 10 * first[0]->rate_bps(now_ns));
}

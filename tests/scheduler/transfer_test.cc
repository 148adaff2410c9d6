// Transfers, from the page to the engine and back.
#include "tests/scheduler/site.h"

using testing::HasSubstr;

class Transfers : public Site
{
protected:
    // Jobs cross the spine between h0 and h2. h3 is the storage server, and has no agent.
    static constexpr const char *kFabric =
        "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1,"
        " host_link: 1Gbps, spine_link: 1Gbps}\n";

    Sender &start_transfer(const std::string &job, const std::string &host,
                           const page_transfer &transfer)
    {
        Sender &sender = senders.emplace_back(job, 0, 1);

        sender.slot->state = PAGE_SLOT_FREE;
        sender.slot = page_open_transfer(sender.page, 1000 + senders.size(), &transfer);
        attach(host, sender);
        exchange();
        return sender;
    }

    static uint64_t bytes_per_ms(double rate_bps)
    {
        return uint64_t((rate_bps > 0 ? rate_bps : 1e9) / 8000);
    }

    // Each sends as fast as its order or its link allows, since the policy gives away what is
    // unused.
    void train(int64_t span_ns, const Job &job, const Job &transfers = {})
    {
        for (int64_t passed_ns = 0; passed_ns < span_ns; passed_ns += MILLISECOND_NS) {
            for (Sender *rank : job)
                rank->send(bytes_per_ms(rank->rate_bps(now_ns)));
            for (Sender *transfer : transfers)
                transfer->send(bytes_per_ms(transfer->next_rate_bps(now_ns)));
            pass(MILLISECOND_NS);
        }
    }

    // Starts a job and a collective of its, which has run for a moment.
    Job collide(Sender &transfer)
    {
        const Job job = start_job("training", {"h0", "h2"});

        ready(job, 100 * kBytes);
        train(130 * MILLISECOND_NS, job, {&transfer});
        return job;
    }

    // Whether it has under a tenth of the link.
    bool yields(const Sender &transfer) const
    {
        return transfer.next_rate_bps(now_ns) > 0 && transfer.next_rate_bps(now_ns) < 1e8;
    }

    static bool is_answered(const Sender &transfer)
    {
        return transfer.slot->answered_generation == transfer.slot->generation;
    }
};

TEST_F(Transfers, ATransferYieldsToACollectiveAndThenHasTheLink)
{
    start_scheduler(kFabric);
    Sender &transfer = start_transfer("loader", "h1", {"h3"});
    const Job job = collide(transfer);

    EXPECT_TRUE(yields(transfer)) << transfer.next_rate_bps(now_ns);
    EXPECT_STREQ(job_status("loader").bypass_text, "");
    done(job);
    EXPECT_FALSE(yields(transfer));
}

TEST_F(Transfers, TheDirectionSaysWhichLinksItCrosses)
{
    start_scheduler(kFabric);
    Sender &read = start_transfer("reader", "h1", {"h3"});
    Sender &write = start_transfer("writer", "h1", {.peer = "h3", .is_write = true});
    const Job job = start_job("training", {"h0", "h2"});

    job[0]->ready(100 * kBytes, 1, now_ns);
    ring();
    train(30 * MILLISECOND_NS, {job[0]}, {&read, &write});
    EXPECT_TRUE(yields(write));
    EXPECT_FALSE(yields(read));
}

TEST_F(Transfers, ADeadlineThatIsNearWinsItMore)
{
    start_scheduler(kFabric);
    Sender &transfer = start_transfer("loader", "h1", {"h3", 0, now_ns + 2 * SECOND_NS});
    const Job job = collide(transfer);

    ASSERT_TRUE(yields(transfer));
    transfer.slot->transfer.size_bytes = 220000000;
    train(400 * MILLISECOND_NS, job, {&transfer});
    EXPECT_FALSE(yields(transfer));
}

TEST_F(Transfers, WithoutAFabricFileItSharesItsHostsLink)
{
    start_scheduler();
    Sender &read = start_transfer("loader", "h2", {"storage"});

    EXPECT_THAT(job_status("loader").bypass_text, HasSubstr("link of h2 is unknown"));
    const Job job = collide(read);
    Sender &write = start_transfer("loader", "h0", {.peer = "storage", .is_write = true});

    EXPECT_TRUE(yields(read));
    EXPECT_TRUE(yields(write));
    EXPECT_EQ(status().link_count, 4u);
}

TEST_F(Transfers, OneWithAnUnknownPeerIsCountedAndLimited)
{
    start_scheduler(kFabric);
    ask({.command = REQUEST_LIMIT, .job = "loader", .rate_bps = 50000000});
    Sender &transfer = start_transfer("loader", "h1", {"nfs9"});

    EXPECT_TRUE(is_answered(transfer));
    EXPECT_EQ(transfer.limit_bps(now_ns), 5e7);
    EXPECT_EQ(job_status("loader").bypass, BYPASS_PEER_NOT_IN_FABRIC);
    EXPECT_THAT(job_status("loader").bypass_text, HasSubstr("nfs9 is not a host"));
    transfer.send(12345);
    detach("h1", transfer);
    exchange();
    EXPECT_EQ(job_status("loader").sent_bytes, 12345u);
    EXPECT_TRUE(job_status("loader").ended);
}

TEST_F(Transfers, OneThatCannotBePlacedLeavesItsJobPaced)
{
    start_scheduler(kFabric);
    Sender &unplaced = start_transfer("training", "login", {"nfs9"});
    const Job other = start_job("other", {"h1", "h3"});

    ready(other, 100 * kBytes);
    collide(unplaced);
    EXPECT_STREQ(job_status("training").bypass_text, "");
}

TEST_F(Transfers, OneThatStallsIsFreeUntilItMovesAgain)
{
    start_scheduler(kFabric);
    Sender &transfer = start_transfer("loader", "h1", {"h3"});
    const Job job = collide(transfer);

    train(300 * MILLISECOND_NS, job);
    EXPECT_EQ(transfer.next_rate_bps(now_ns), 0);
    EXPECT_EQ(job_status("loader").bypass, BYPASS_TRANSFER_STALLED);
    transfer.send(100);
    ring();
    EXPECT_TRUE(yields(transfer));
}

TEST_F(Transfers, OnlyTheActiveModePacesIt)
{
    start_scheduler(kFabric);
    Sender &transfer = start_transfer("loader", "h1", {"h3"});
    const Job job = collide(transfer);

    for (const enum mode mode : {MODE_OBSERVE, MODE_SHADOW, MODE_ACTIVE}) {
        ask({.command = REQUEST_MODE, .job = "loader", .mode = mode});
        train(30 * MILLISECOND_NS, job, {&transfer});
        EXPECT_EQ(yields(transfer), mode == MODE_ACTIVE) << mode;
    }
}

TEST_F(Transfers, ItOutlivesItsSchedulerItsAgentAndItsFabric)
{
    start_scheduler(kFabric);
    Sender &transfer = start_transfer("loader", "h1", {"h3"});
    const Job job = collide(transfer);
    struct fabric next = {};

    start_scheduler(kFabric);
    train(60 * MILLISECOND_NS, job, {&transfer});
    EXPECT_TRUE(yields(transfer));

    stop_agent("h1");
    attach("h1", transfer);
    train(60 * MILLISECOND_NS, job, {&transfer});
    EXPECT_TRUE(yields(transfer));

    ASSERT_TRUE(fabric_load(&next, scratch.path("fabric").c_str(), &error));
    ASSERT_TRUE(scheduler_replace_fabric(scheduler, &next, now_ns));
    train(60 * MILLISECOND_NS, job, {&transfer});
    EXPECT_TRUE(yields(transfer));
    pass(30 * MILLISECOND_NS);
    EXPECT_EQ(job_status("loader").sent_bytes, transfer.slot->counters.sent_bytes);
    stop_scheduler();
    fabric_clear(&next);
}

TEST_F(Transfers, ItIsAnsweredOnlyByASchedulerThatKnowsOfIt)
{
    start_scheduler(kFabric);
    is_scheduler_frozen = true;
    Sender &transfer = start_transfer("loader", "h1", {"h3"});

    EXPECT_FALSE(is_answered(transfer));
    is_scheduler_frozen = false;
    exchange();
    EXPECT_TRUE(is_answered(transfer));
}

TEST_F(Transfers, APeerThatCannotBeIsGarbage)
{
    start_scheduler(kFabric);
    start_transfer("loader", "h1", {"two\nlines"});
    EXPECT_EQ(status().page_garbage, 1u);
    EXPECT_EQ(status().job_count, 0u);
}

TEST_F(Transfers, ItIsReportedWithNoRanks)
{
    start_transfer("loader", "h1", {"h3"});
    struct report report;

    host_report(agents["h1"].host, &report, now_ns);
    ASSERT_EQ(report.member_count, 1u);
    EXPECT_EQ(report.members[0].kind, STREAM_TRANSFER);
    EXPECT_EQ(report.members[0].size, 0u);
    EXPECT_EQ(report.members[0].rank_count, 0u);
    EXPECT_EQ(report.transfer_count, 1u);
    host_reported(agents["h1"].host, false);
}

TEST_F(Transfers, WhatIsSaidOfAMemberOfTheOtherKindIsIgnored)
{
    const report_rank rank = {0};
    const report_member members[] = {
        {1, "loader", "1000", 7, 2, 0, 1, &rank, 1, nullptr, 0, STREAM_TRANSFER},
        {2, "training", "1000", 8, 1, 0, 1, &rank, 1}};
    const report_send send = {.peer = 1, .share = 1};
    const report_pattern pattern = {.member = 1, .sends = &send, .send_count = 1};
    const report_event event = {.member = 1, .bytes = kBytes};
    const report_transfer transfer = {.member = 2, .peer = "nfs9"};
    const struct report report = {.session = 9,
                                  .serial = 1,
                                  .is_snapshot = true,
                                  .host = "h1",
                                  .members = members,
                                  .member_count = 2,
                                  .patterns = &pattern,
                                  .pattern_count = 1,
                                  .events = &event,
                                  .event_count = 1,
                                  .transfers = &transfer,
                                  .transfer_count = 1};

    start_scheduler(kFabric);
    scheduler_inbox.emplace_back("h1", encode({MESSAGE_REPORT, {.report = report}}));
    exchange();
    EXPECT_FALSE(job_status("loader").ended);
    EXPECT_EQ(job_status("loader").bypass, BYPASS_NONE);
    EXPECT_EQ(job_status("training").bypass, BYPASS_NO_TRAFFIC);
}

TEST_F(Transfers, ARecordingMadeMeanwhileOpensAndReplays)
{
    const std::string path = scratch.path("recording");

    options.recorder = recorder_open(path.c_str(), 1 << 30, nullptr, &error);
    start_scheduler();
    Sender &transfer = start_transfer("training", "h0", {"storage"});
    const Job job = start_job("training", {"h0", "h2"});

    for (int i = 0; i < 5; i++) {
        ready(job, 1000000);
        pass(8 * MILLISECOND_NS, {job, {&transfer}});
        done(job);
        pass(30 * MILLISECOND_NS, {{&transfer}});
    }
    stop_scheduler();
    recorder_close(options.recorder);
    EXPECT_EQ(
        Json(run({kTactus, "inspect", path, "--json"}).out)["collectives"]["allreduce"]["count"]
            .number(),
        5);
    EXPECT_GT(Json(run({kTactus, "sim", path, "--json"}).out)["runs"][0]["jobs"][0]["iterations"]
                  .number(),
              0);
}

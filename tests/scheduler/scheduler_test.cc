#include "tests/scheduler/site.h"

using testing::HasSubstr;

static const std::string kDumbbell =
    "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1,"
    " host_link: 1Gbps, spine_link: 1Gbps}\n";

TEST_F(Collision, OneJobGetsTheLinkAndTheOtherTheFloor)
{
    for (size_t host = 0; host < 2; host++) {
        const double first_bps = first[host]->rate_bps(now_ns);
        const double second_bps = second[host]->rate_bps(now_ns);

        EXPECT_NEAR(first_bps + second_bps, 1e9, 1e3);
        EXPECT_NEAR(std::min(first_bps, second_bps), 1e7, 1e3);
    }
}

TEST_F(Collision, TheLinkPassesOnWhenTheWinnerIsDone)
{
    if (first[0]->rate_bps(now_ns) < second[0]->rate_bps(now_ns))
        std::swap(first, second);
    pass(10 * MILLISECOND_NS, {first, second});
    done(first);
    EXPECT_GT(second[0]->rate_bps(now_ns), 0.95e9);
    EXPECT_NEAR(first[0]->next_rate_bps(now_ns), 1e7, 1e3);
}

TEST_F(Collision, LeasesAreRenewedWhileTheyAreNeeded)
{
    for (int i = 0; i < 300; i++) {
        pass(MILLISECOND_NS, {first, second});
        ASSERT_TRUE(is_paced()) << i;
    }
}

TEST_F(Collision, GatesOpenOneLeaseAfterTheSchedulerFreezes)
{
    is_scheduler_frozen = true;
    pass(GATE_LEASE_NS - MILLISECOND_NS, {first, second});
    EXPECT_TRUE(is_paced());
    pass(MILLISECOND_NS, {first, second});
    EXPECT_TRUE(is_free());
}

TEST_F(Collision, GatesOpenOneLeaseAfterTheAgentFreezes)
{
    agents["h0"].is_frozen = true;
    pass(GATE_LEASE_NS, {first, second});
    EXPECT_TRUE(is_free());
}

TEST_F(Collision, AnOrderQueuedDuringAFreezeIsDeadOnArrival)
{
    agents["h0"].is_frozen = true;
    ask({.command = REQUEST_LIMIT, .job = "first", .rate_bps = 5000000});
    ASSERT_FALSE(agents["h0"].inbox.empty());
    is_scheduler_frozen = true;
    pass(GATE_LEASE_NS);
    agents["h0"].is_frozen = false;
    exchange();
    EXPECT_EQ(first[0]->limit_bps(now_ns), 0);
    is_scheduler_frozen = false;
    exchange();
    EXPECT_EQ(first[0]->limit_bps(now_ns), 5e6);
}

TEST_F(Collision, ANewSchedulerLearnsEverythingFromTheAgents)
{
    stop_scheduler();
    pass(2 * GATE_LEASE_NS, {first, second});
    ASSERT_TRUE(is_free());
    start_scheduler();
    pass(GATE_LEASE_NS, {first, second});
    EXPECT_TRUE(is_paced());
    EXPECT_EQ(job_status("first").collectives, 1u);
}

TEST_F(Collision, ANewAgentPicksUpRunningJobsAndNothingCountsTwice)
{
    done(first);
    done(second);
    stop_agent("h0");
    pass(3 * SECOND_NS);
    EXPECT_THAT(job_status("first").bypass_text, HasSubstr("1 of 2 ranks"));
    attach("h0", *first[0]);
    attach("h0", *second[0]);
    ready(first);
    ready(second);
    EXPECT_TRUE(is_paced());
    EXPECT_EQ(job_status("first").collectives, 2u);
    EXPECT_EQ(job_status("first").sent_bytes, 2 * kBytes);
}

TEST_F(Collision, ALostReportIsMadeGood)
{
    agents["h0"].loses_reports = true;
    const Job third = start_job("third", {"h0", "h1"});
    EXPECT_EQ(job_status("third").hosts, 1u);
    agents["h0"].loses_reports = false;
    pass(GATE_LEASE_NS, {first, second});
    EXPECT_EQ(job_status("third").hosts, 2u);
}

TEST_F(Collision, AStalledCollectiveKeepsNoLink)
{
    if (first[0]->rate_bps(now_ns) < second[0]->rate_bps(now_ns))
        std::swap(first, second);
    pass(2 * GATE_LEASE_NS, {second});
    EXPECT_GT(second[0]->rate_bps(now_ns), 0.95e9);
}

TEST_F(Collision, TheSurvivorRunsFreeWhenTheOtherJobDies)
{
    detach("h0", *first[0]);
    detach("h1", *first[1]);
    exchange();
    EXPECT_EQ(second[0]->rate_bps(now_ns), 0);
    EXPECT_TRUE(job_status("first").ended);
    EXPECT_EQ(job_status("first").collectives, 1u);
}

TEST_F(Collision, OnlyTheActiveModeSendsOrders)
{
    for (const enum mode mode : {MODE_SHADOW, MODE_OBSERVE}) {
        ASSERT_TRUE(is_paced());
        ask({.command = REQUEST_MODE, .mode = mode});
        EXPECT_TRUE(is_free()) << mode;
        pass(30 * MILLISECOND_NS, {first, second});
        ask({.command = REQUEST_MODE, .mode = MODE_ACTIVE});
        pass(MILLISECOND_NS, {first, second});
    }
}

TEST_F(Site, ASchedulerThatStallsTwiceCallsItselfUnsteady)
{
    const auto is_unsteady = [&] { return ask({.command = REQUEST_PING}).as.reply.is_unsteady; };

    start_scheduler();
    for (int i = 0; i < 10; i++) {
        now_ns = scheduler_deadline_ns(scheduler);
        exchange();
    }
    EXPECT_FALSE(is_unsteady());
    now_ns += 2 * SECOND_NS;
    EXPECT_FALSE(is_unsteady());
    now_ns += 2 * SECOND_NS;
    EXPECT_TRUE(is_unsteady());
    EXPECT_TRUE(status().is_unsteady);
    // A setting recalls the agents, and waits for them to say whose job it means.
    EXPECT_TRUE(ask({.command = REQUEST_LIMIT, .job = "llama", .rate_bps = 1000000000})
                    .as.reply.is_too_soon);
    EXPECT_FALSE(is_unsteady());
}

TEST_F(Site, JobsThatShareNoLinkAreNeverPaced)
{
    start_scheduler(kDumbbell);
    const Job left = start_job("left", {"h0", "h1"});
    const Job right = start_job("right", {"h2", "h3"});

    ready(left);
    ready(right);
    for (const Sender &sender : senders)
        EXPECT_TRUE(gate_is_open(&sender.slot->gate));
    EXPECT_EQ(job_status("left").orders, 0u);
    EXPECT_THAT(job_status("left").bypass_text, HasSubstr("shares no link"));
}

TEST_F(Site, PacesPayloadAtTheGoodputOfTheSharedUplink)
{
    start_scheduler(kDumbbell);
    const Job a = start_job("a", {"h0", "h2"});
    const Job b = start_job("b", {"h1", "h3"});

    for (Sender &sender : senders)
        sender.page->nics->goodput_ppm = 950000;
    ready(a);
    ready(b);
    EXPECT_NEAR(a[0]->rate_bps(now_ns) + b[0]->rate_bps(now_ns), 0.95e9, 1e3);
}

TEST_F(Site, TheHeavierTenantGoesFirst)
{
    const struct tenant_weight weight = {"2000", 10};

    options.weights = &weight;
    options.weight_count = 1;
    start_scheduler();
    const Job light = start_job("light", {"h0", "h1"});
    const Job heavy = start_job("heavy", {"h0", "h1"}, "2000");

    ready(light);
    ready(heavy);
    EXPECT_GT(heavy[0]->rate_bps(now_ns), 10 * light[0]->rate_bps(now_ns));
}

TEST_F(Site, DoesNotPaceWhatItSeesOnlyInPartAndSaysWhy)
{
    start_scheduler(kDumbbell);
    ready(start_job("half", {"h0", "h2", ""}));
    ready(start_job("unplaced", {"h1", "h3", "h9"}));
    for (const Sender &sender : senders)
        EXPECT_TRUE(gate_is_open(&sender.slot->gate));
    EXPECT_EQ(job_status("half").bypass, BYPASS_PARTLY_COVERED);
    EXPECT_EQ(job_status("unplaced").bypass, BYPASS_HOST_NOT_IN_FABRIC);
    EXPECT_THAT(job_status("half").bypass_text, HasSubstr("2 of 3 ranks"));
    EXPECT_THAT(job_status("unplaced").bypass_text, HasSubstr("h9 is not in the fabric"));
}

TEST_F(Site, DoesNotPaceJobsUntilItKnowsTheirNicsSpeed)
{
    start_scheduler();
    Sender a0("a", 0, 2), a1("a", 1, 2);

    a0.page->nics->speed_bps = a1.page->nics->speed_bps = 0;
    attach("h0", a0);
    attach("h1", a1);
    ready({&a0, &a1});
    EXPECT_EQ(job_status("a").bypass, BYPASS_NO_ROUTE);
    EXPECT_THAT(job_status("a").bypass_text, HasSubstr("capacity"));
    a0.page->nics->speed_bps = a1.page->nics->speed_bps = 1000000000;
    ring();
    EXPECT_THAT(job_status("a").bypass_text, HasSubstr("shares no link"));
    stop_agent("h0");
    stop_agent("h1");
}

TEST_F(Site, AnOrderForASendEndsWithIt)
{
    start_scheduler();
    const Job pipeline = start_job("pipeline", {"h0", "h1"});
    const Job ring_job = start_job("ring", {"h0", "h1"});

    pipeline[0]->ready(kBytes / 10, 1, now_ns, 1, COLLECTIVE_SENDRECV);
    ready(ring_job);
    ASSERT_GT(pipeline[0]->rate_bps(now_ns), 0.9e9);
    EXPECT_EQ(pipeline[1]->rate_bps(now_ns), 0);
    done({pipeline[0]});
    EXPECT_LT(pipeline[0]->rate_bps(now_ns), 0.5e9);
}

TEST_F(Site, CountsEachCollectiveOnceAndEveryRanksBytes)
{
    start_scheduler();
    const Job job = start_job("a", {"h0", "h0", "h1", "h1"});

    for (int i = 0; i < 5; i++) {
        ready(job);
        done(job);
    }
    for (Sender *sender : job)
        sender->count(8);
    pass(HOST_SWEEP_NS);
    EXPECT_EQ(job_status("a").collectives, 6u);
    EXPECT_EQ(job_status("a").collective_bytes, 5 * kBytes + 8);
    EXPECT_EQ(job_status("a").sent_bytes, 5 * 4 * kBytes);
    EXPECT_EQ(job_status("a").hosts, 2u);
}

TEST_F(Site, ForgetsAJobSomeMinutesAfterItEnds)
{
    start_scheduler();
    const Job job = start_job("a", {"h0"});

    detach("h0", *job[0]);
    pass(2 * SECOND_NS);
    EXPECT_EQ(status().job_count, 1u);
    now_ns += 3600 * SECOND_NS;
    pass(MILLISECOND_NS);
    EXPECT_EQ(status().job_count, 0u);
}

TEST_F(Site, GivesTheLoadOfLinksThatJobsUseAndNoneForTheRest)
{
    start_scheduler(kDumbbell);
    const Job job = start_job("a", {"h0", "h1"});

    for (int i = 0; i < 30; i++) {
        ready(job, 1000000);
        done(job);
        pass(100 * MILLISECOND_NS);
    }

    const struct status &all = status();
    std::map<std::string, status_link> links;
    for (size_t i = 0; i < all.link_count; i++)
        links[all.links[i].name] = all.links[i];
    ASSERT_EQ(links.size(), 12u);
    EXPECT_NEAR(links["h0:leaf0"].load_bps, 80e6, 9e6);
    EXPECT_EQ(links["h0:leaf0"].capacity_bps, 1e9);
    EXPECT_FALSE(links["leaf0:spine0"].has_load);
}

TEST_F(Site, AJobWithASlowNicDoesNotSetTheRatesOfLaterOnes)
{
    start_scheduler();
    Job slow;

    for (const char *host : {"h0", "h1"}) {
        slow.push_back(&senders.emplace_back("slow", uint32_t(slow.size()), 2));
        slow.back()->page->nics->speed_bps = 10000000;
        attach(host, *slow.back());
    }
    ready(slow);
    done(slow);

    const Job a = start_job("a", {"h0", "h1"});
    const Job b = start_job("b", {"h0", "h1"});

    ready(a);
    ready(b);
    EXPECT_NEAR(a[0]->rate_bps(now_ns) + b[0]->rate_bps(now_ns), 1e9, 2e7);
}

TEST_F(Site, ALimitWaitsForItsJobIsSplitByDemandAndCanBeLifted)
{
    start_scheduler();
    EXPECT_THAT(ask({.command = REQUEST_LIMIT, .job = "a", .rate_bps = 100000000}).as.reply.text,
                HasSubstr("waits"));
    const Job job = start_job("a", {"h0", "h0", "h1"});
    const Job other = start_job("b", {"h0", "h1"});

    job[0]->ready(kBytes, 2, now_ns, 0.75);
    job[1]->ready(kBytes, 2, now_ns, 0.25);
    ring();
    pass(SECOND_NS);
    EXPECT_EQ(job[0]->limit_bps(now_ns), 75e6);
    EXPECT_EQ(job[1]->limit_bps(now_ns), 25e6);
    EXPECT_EQ(job[2]->limit_bps(now_ns), 100e6);
    EXPECT_EQ(other[0]->limit_bps(now_ns), 0);
    ask({.command = REQUEST_LIMIT, .job = "a"});
    EXPECT_EQ(job[0]->limit_bps(now_ns), 0);
}

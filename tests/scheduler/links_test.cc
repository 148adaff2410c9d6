// Figures of links on their way from agents to `status`, on an injected clock.
#include "tests/scheduler/site.h"

static const std::string kTwoLeaves = "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, "
                                      "spines: 1, host_link: 1Gbps, spine_link: 1Gbps}\n";

class Links : public Site
{
protected:
    struct Card {
        double sent_bps = 4e8;
        double received_bps = 1e8;
        struct nic_readings readings = {
            .nics = {{.counters = {{true}, {true}, {true}}, .speed_bps = 1e9, .state = LINK_UP}},
            .count = 1};
    };

    void SetUp() override
    {
        start_scheduler(kTwoLeaves);
    }

    Card &add_agent(const std::string &name, const std::string &host = "")
    {
        agents[name].host = host_create((host.empty() ? name : host).c_str());
        host_begin_session(agents[name].host, 1000 + agents.size());
        cards[name].readings.nics[0].time_ns = now_ns;
        return cards[name];
    }

    void read_card(const std::string &name, bool is_answer)
    {
        Card &card = cards[name];
        struct port_reading &nic = card.readings.nics[0];
        const double elapsed_s = clock_seconds(now_ns - nic.time_ns);

        nic.counters[PORT_SENT_BYTES].value += uint64_t(card.sent_bps / 8 * elapsed_s);
        nic.counters[PORT_RECEIVED_BYTES].value += uint64_t(card.received_bps / 8 * elapsed_s);
        nic.time_ns = now_ns;
        card.readings.is_answer = is_answer;
        host_take_readings(agents[name].host, &card.readings);
    }

    void run_for(int64_t span_ns)
    {
        for (const int64_t end_ns = now_ns + span_ns; now_ns < end_ns;) {
            now_ns += 10 * MILLISECOND_NS;
            for (auto &[name, card] : cards) {
                const bool is_asked = host_claim_request(agents[name].host);

                if (!agents[name].is_frozen &&
                    (is_asked || now_ns - card.readings.nics[0].time_ns >= BATCHER_PERIOD_NS))
                    read_card(name, is_asked);
            }
            exchange();
        }
    }

    static const struct status_link &link_in(const struct status &status, const std::string &name)
    {
        for (size_t i = 0; i < status.link_count; i++) {
            if (status.links[i].name == name)
                return status.links[i];
        }
        throw std::runtime_error("status lacks " + name);
    }

    const struct status_link &link(const std::string &name)
    {
        return link_in(status(), name);
    }

    void begin_query(int64_t max_age_ns)
    {
        answer.clear();
        scheduler_inbox.emplace_back("", encode({MESSAGE_REQUEST,
                                                 {.request = {.command = REQUEST_STATUS,
                                                              .has_max_age = true,
                                                              .max_age_ns = max_age_ns}}}));
        exchange();
    }

    const struct status &await_answer()
    {
        for (int i = 0; i < 100 && answer.empty(); i++)
            run_for(10 * MILLISECOND_NS);
        return decode(answer).as.status;
    }

    std::map<std::string, Card> cards;
};

TEST_F(Links, ANicCountsForBothDirectionsOfItsCable)
{
    add_agent("h0");
    run_for(3 * SECOND_NS);
    EXPECT_NEAR(link("h0:leaf0").load_bps, 4e8, 1e3);
    EXPECT_NEAR(link("leaf0:h0").load_bps, 1e8, 1e3);
    EXPECT_EQ(link("h0:leaf0").source, LINK_SOURCE_NIC);
    EXPECT_FALSE(link("leaf0:spine0").has_load);
}

TEST_F(Links, ShowALowerSpeedCongestionAndAPortThatIsDown)
{
    struct port_reading &nic = add_agent("h0").readings.nics[0];

    run_for(SECOND_NS);
    EXPECT_FALSE(link("h0:leaf0").congested);
    nic.speed_bps = 5e8;
    nic.counters[PORT_WAITS].value += 9;
    run_for(BATCHER_PERIOD_NS);
    EXPECT_EQ(link("h0:leaf0").capacity_bps, 5e8);
    EXPECT_TRUE(link("h0:leaf0").congested);
    EXPECT_FALSE(link("leaf0:h0").congested);
    nic.state = LINK_DOWN;
    run_for(BATCHER_PERIOD_NS);
    EXPECT_EQ(link("leaf0:h0").state, LINK_DOWN);
}

TEST_F(Links, TwoAgentsOnOneHostCountOnceAndOneTakesOverFromTheOther)
{
    add_agent("first", "h0");
    add_agent("second", "h0");
    run_for(3 * SECOND_NS);
    EXPECT_NEAR(link("h0:leaf0").load_bps, 4e8, 1e3);
    agents["first"].is_frozen = true;
    cards["second"].sent_bps = 2e8;
    run_for(6 * SECOND_NS);
    EXPECT_NEAR(link("h0:leaf0").load_bps, 2e8, 1e3);
}

TEST_F(Links, TurnUnknownAndNotIdleWhenTheirAgentFallsSilent)
{
    add_agent("h0");
    run_for(SECOND_NS);
    EXPECT_TRUE(link("h0:leaf0").has_load);
    agents["h0"].is_frozen = true;
    run_for(4 * SECOND_NS);
    EXPECT_FALSE(link("h0:leaf0").has_load);
    EXPECT_EQ(link("h0:leaf0").source, LINK_SOURCE_NONE);
}

TEST_F(Links, AnAbsurdReportMakesItsOwnLinksUnknownAndNothingElse)
{
    const struct report_sample samples[] = {
        {0, SECOND_NS, 0, UINT64_MAX, 77, 3, UINT64_MAX, UINT64_MAX / 2},
        {63, SECOND_NS, INT64_MAX / 4, 1, 1, UINT32_MAX},
    };
    const struct report report = {.session = 9,
                                  .serial = 1,
                                  .is_snapshot = true,
                                  .host = "h1",
                                  .nics = 1,
                                  .samples = samples,
                                  .sample_count = 2};

    add_agent("h0");
    run_for(SECOND_NS);
    scheduler_inbox.emplace_back("liar", encode({MESSAGE_REPORT, {.report = report}}));
    EXPECT_FALSE(link("h1:leaf0").has_load);
    EXPECT_EQ(link("h1:leaf0").capacity_bps, 1e9);
    EXPECT_NEAR(link("h0:leaf0").load_bps, 4e8, 1e3);
    EXPECT_EQ(status().agents, 2u);
    EXPECT_EQ(status().malformed_messages, 0u);
}

TEST_F(Links, AreNotGuessedAtWhereTheNicsAreNotAsManyAsTheFabricSays)
{
    add_agent("h0").readings.count = 2;
    run_for(SECOND_NS);
    EXPECT_FALSE(link("h0:leaf0").has_load);
    ASSERT_EQ(status().telemetry_fault_count, 1u);
    EXPECT_THAT(status().telemetry_faults[0].text, testing::HasSubstr("--nics"));
}

TEST_F(Links, AppearWithoutAFabricAndLeaveTheRecordingFitToReplay)
{
    options.recorder = recorder_open(scratch.path("r").c_str(), 1 << 30, nullptr, &error);
    start_scheduler();
    for (const char *host : {"h0", "h1", "h2", "h3"})
        add_agent(host);
    run_for(SECOND_NS);
    EXPECT_EQ(link("h3:(switch)").capacity_bps, 1e9);
    /* The first job has every cable recorded before the second gives its own a capacity. */
    for (const Job &job : {start_job("a", {"h0", "h1"}), start_job("b", {"h2", "h3"})}) {
        for (int i = 0; i < 10; i++) {
            ready(job, 1000000);
            pass(10 * MILLISECOND_NS, {job});
            done(job);
            pass(10 * MILLISECOND_NS);
        }
    }
    stop_scheduler();
    recorder_close(options.recorder);

    const Outcome outcome = run({kTactus, "sim", scratch.path("r"), "--policy", "fair", "--json"});
    EXPECT_NEAR(Json(outcome.out)["runs"][0]["jobs"].find("name", "b")["comm_s"].number(), 0.009,
                0.002)
        << outcome.err;
}

TEST_F(Links, ASteadyIdleHostReportsOnlyAtItsHeartbeat)
{
    add_agent("h0");
    run_for(SECOND_NS);
    agents["h0"].report_count = 0;
    run_for(20 * SECOND_NS);
    EXPECT_EQ(agents["h0"].report_count, 10u);
    EXPECT_EQ(status().agents, 1u);
}

TEST_F(Links, AHostWhoseJobFallsSilentSlowsItsHeartbeatUntilTheJobSendsAgain)
{
    const Job job = start_job("a", {"h0", "h1"});
    const auto reports_in = [&](int64_t span_ns) {
        agents["h0"].report_count = 0;
        run_for(span_ns);
        return agents["h0"].report_count;
    };

    run_for(2 * HOST_IDLE_AFTER_NS);
    EXPECT_EQ(reports_in(10 * SECOND_NS), 5u);
    EXPECT_EQ(job_status("a").hosts, 2u);
    ready(job);
    done(job);
    EXPECT_GE(reports_in(4 * SECOND_NS), 8u);
}

// h0 has last reported 1.4 s ago, and h1 0.4 s ago.
class Query : public Links
{
protected:
    void SetUp() override
    {
        Links::SetUp();
        add_agent("h0");
        run_for(SECOND_NS);
        add_agent("h1");
        run_for(600 * MILLISECOND_NS);
        agents["h0"].report_count = agents["h1"].report_count = 0;
    }
};

TEST_F(Query, IsAnsweredAtOnceFromWhatIsFreshEnough)
{
    begin_query(2 * SECOND_NS);
    ASSERT_FALSE(answer.empty());
    EXPECT_EQ(await_answer().agents_asked, 0u);
    EXPECT_NEAR(link_in(await_answer(), "h0:leaf0").age_s, 1.4, 0.01);
}

TEST_F(Query, AsksOnlyTheAgentsWhoseFiguresAreTooOld)
{
    begin_query(SECOND_NS);

    const struct status &fresh = await_answer();
    EXPECT_EQ(fresh.agents_asked, 1u);
    EXPECT_EQ(fresh.agents_silent, 0u);
    EXPECT_EQ(link_in(fresh, "h0:leaf0").age_s, 0);
    EXPECT_NEAR(link_in(fresh, "h0:leaf0").load_bps, 4e8, 1e3);
    EXPECT_NEAR(link_in(fresh, "h1:leaf0").age_s, 0.4, 0.01);
    EXPECT_EQ(agents["h0"].report_count, 1u);
    EXPECT_EQ(agents["h1"].report_count, 0u);
}

TEST_F(Query, LeavesOutASilentAgentAndHoldsUpNoOrderMeanwhile)
{
    agents["h0"].is_frozen = true;
    begin_query(0);

    const Job first = start_job("first", {"h2", "h3"});
    const Job second = start_job("second", {"h2", "h3"});
    ready(first);
    ready(second);
    EXPECT_GT(second[0]->rate_bps(now_ns), 0);
    EXPECT_TRUE(answer.empty());

    const struct status &fresh = await_answer();
    EXPECT_EQ(fresh.agents_silent, 1u);
    EXPECT_FALSE(link_in(fresh, "h0:leaf0").has_load);
    EXPECT_TRUE(link_in(fresh, "h1:leaf0").has_load);
}

TEST_F(Query, DoesNotTakeAReportThatWaitedInAQueueForFresh)
{
    is_scheduler_frozen = true;
    run_for(1500 * MILLISECOND_NS);
    is_scheduler_frozen = false;
    EXPECT_NEAR(link("h0:leaf0").age_s, 0.9, 0.01);
}

TEST_F(Query, BeyondTheBoundIsAnsweredAtOnceWithoutWhatIsTooOld)
{
    agents["h0"].is_frozen = true;
    int waiting = 0;
    for (begin_query(SECOND_NS); answer.empty() && waiting < 1000; waiting++)
        begin_query(SECOND_NS);
    EXPECT_EQ(waiting, 64);
    EXPECT_FALSE(link_in(await_answer(), "h0:leaf0").has_load);
}

TEST_F(Links, ANewFabricDecidesWhoCollidesAndKeepsLimitsCountsAndTheRecording)
{
    struct fabric flat = {};

    options.recorder = recorder_open(scratch.path("r").c_str(), 1 << 30, nullptr, &error);
    ASSERT_TRUE(fabric_load(&flat, scratch.write("narrow", kTwoLeaves).c_str(), &error));
    start_scheduler("fabric:\n  leaf_spine: {leaves: 1, hosts_per_leaf: 4, spines: 1, "
                    "host_link: 1Gbps, spine_link: 1Gbps}\n");

    const Job first = start_job("first", {"h0", "h2"});
    const Job second = start_job("second", {"h1", "h3"});
    const Job limited = start_job("limited", {"h0"});
    ask({.command = REQUEST_LIMIT, .job = "limited", .rate_bps = 1000000});
    ready(first);
    done(first);
    ready(first);
    ready(second);
    EXPECT_EQ(second[0]->rate_bps(now_ns), 0);

    ASSERT_TRUE(scheduler_replace_fabric(scheduler, &flat, now_ns));
    fabric_clear(&fabric);
    exchange();
    exchange();
    EXPECT_GT(second[0]->rate_bps(now_ns), 0);
    done(first);
    done(second);
    pass(2 * GATE_LEASE_NS);
    EXPECT_EQ(limited[0]->limit_bps(now_ns), 1e6);
    EXPECT_EQ(job_status("first").collectives, 2u);
    stop_scheduler();
    fabric_clear(&flat);
    recorder_close(options.recorder);
    EXPECT_EQ(Json(run({kTactus, "inspect", scratch.path("r"), "--json"})
                       .out)["collectives"]["allreduce"]["count"]
                  .number(),
              3);
}

TEST_F(Links, AJobCannotHideBackgroundTrafficByBackdatingItsCollectives)
{
    add_agent("h0");
    const Job job = start_job("liar", {"h0", "h2"});

    for (int i = 0; i < 25; i++) {
        job[0]->ready(300000, 1, now_ns - 120 * MILLISECOND_NS);
        ring();
        run_for(10 * MILLISECOND_NS);
        done(job);
        run_for(190 * MILLISECOND_NS);
    }
    EXPECT_GT(link("h0:leaf0").background_bps, 3e8);
}

// Whose job a setting is for, at one scheduler and across a failover.
#include "tests/scheduler/site.h"

using testing::HasSubstr;

class Namesakes : public Site
{
protected:
    static constexpr uint64_t kLimitBps = 5000000;

    void SetUp() override
    {
        start_primary();
    }

    // Each has a state file of its own, and agents then come to it.
    void start_primary()
    {
        options.settings_path = primary_state.c_str();
        start_scheduler();
        pass(HOST_IDLE_HEARTBEAT_NS + GATE_LEASE_NS);
    }

    void start_standby()
    {
        options.settings_path = nullptr;
        start_scheduler();
        pass(HOST_IDLE_HEARTBEAT_NS + GATE_LEASE_NS);
    }

    Sender &train(const char *tenant, const std::string &host = "h0")
    {
        return *start_job("train", {host}, tenant)[0];
    }

    void finish(Sender &job, const std::string &host = "h0")
    {
        detach(host, job);
        exchange();
    }

    const reply &limit(uint64_t rate_bps, const char *tenant = "")
    {
        return ask({.command = REQUEST_LIMIT,
                    .job = "train",
                    .rate_bps = rate_bps,
                    .tenant = tenant})
            .as.reply;
    }

    bool is_limited(const Sender &job)
    {
        pass(GATE_LEASE_NS);
        return job.limit_bps(now_ns) == kLimitBps;
    }

    const std::string primary_state = scratch.path("state");
};

TEST_F(Namesakes, AnAmbiguousNameIsRefusedByEveryCommand)
{
    const Sender &alices = train("1000");
    const Sender &bobs = train("2000");

    for (const request_command command : {REQUEST_LIMIT, REQUEST_MODE}) {
        const reply answer = ask({command, "train", kLimitBps, MODE_OBSERVE}).as.reply;

        EXPECT_TRUE(answer.refused);
        EXPECT_THAT(answer.text, testing::ContainsRegex("1000 and 2000.*--tenant"));
    }
    EXPECT_FALSE(is_limited(alices) || is_limited(bobs));
    EXPECT_THAT(ask({REQUEST_WHY, "train"}).as.reply.text, HasSubstr("--tenant"));
}

TEST_F(Namesakes, ATenantChoosesEvenOnOneHost)
{
    const Sender &alices = train("1000");
    const Sender &bobs = train("2000");

    EXPECT_FALSE(limit(kLimitBps, "2000").refused);
    ask({.command = REQUEST_MODE, .job = "train", .mode = MODE_OBSERVE, .tenant = "1000"});
    EXPECT_FALSE(is_limited(alices));
    EXPECT_TRUE(is_limited(bobs));
    EXPECT_EQ(status().jobs[0].mode, MODE_OBSERVE);
    EXPECT_EQ(status().jobs[1].mode, MODE_ACTIVE);
}

TEST_F(Namesakes, ASettingStaysWithTheTenantWhoseJobItWasMadeFor)
{
    Sender &alices = train("1000");

    limit(kLimitBps);
    finish(alices);
    EXPECT_FALSE(is_limited(train("2000")));
    EXPECT_TRUE(limit(0).refused) << "it could mean either";
    start_primary();
    EXPECT_FALSE(is_limited(train("3000")));
    EXPECT_TRUE(is_limited(train("1000")));
}

TEST_F(Namesakes, AJobThatHasJustEndedSaysWhoseTheNameIs)
{
    finish(train("1000"));
    EXPECT_THAT(limit(kLimitBps).text, HasSubstr("for tenant 1000; the setting waits"));
    EXPECT_FALSE(is_limited(train("2000")));
    EXPECT_TRUE(is_limited(train("1000")));
}

TEST_F(Namesakes, ASettingMadeBeforeAnyJobGoesToTheFirstAlone)
{
    EXPECT_THAT(limit(kLimitBps).text, testing::HasSubstr("waits for the first"));
    ASSERT_EQ(status().waiting_setting_count, 1U);
    EXPECT_STREQ(status().waiting_settings[0].tenant, "(first)");

    const Sender &first = train("2000");

    EXPECT_TRUE(is_limited(first));
    EXPECT_FALSE(is_limited(train("1000")));
    EXPECT_EQ(status().waiting_setting_count, 0U);
    start_primary();
    EXPECT_TRUE(is_limited(first));
    EXPECT_FALSE(is_limited(train("3000")));
}

TEST_F(Namesakes, AJobsStartDoesNotRewriteTheState)
{
    limit(kLimitBps, "1000");
    ASSERT_EQ(unlink(primary_state.c_str()), 0);
    EXPECT_TRUE(is_limited(train("1000")));
    EXPECT_NE(access(primary_state.c_str(), F_OK), 0);
}

TEST_F(Namesakes, ALiftAtAStandbyWhoseClockIsBehindOutranksWhatAgentsThenBring)
{
    const Sender &job = train("1000");

    limit(kLimitBps);
    ASSERT_TRUE(is_limited(job));
    stop_scheduler();
    options.settings_path = nullptr;
    scheduler = scheduler_create(&options, now_ns, 400 * SECOND_NS + now_ns, &error);
    agents["h0"].is_frozen = true;
    ASSERT_FALSE(limit(0, "1000").refused);
    agents["h0"].is_frozen = false;
    pass(SECOND_NS);
    ASSERT_EQ(status().job_count, 1U);
    EXPECT_FALSE(is_limited(job));
    start_primary();
    EXPECT_FALSE(is_limited(job));
}

TEST_F(Namesakes, ALimitLiftedAtTheStandbyStaysLiftedAfterItsJobHasEnded)
{
    Sender &job = train("1000");

    limit(kLimitBps);
    start_standby();
    ASSERT_TRUE(is_limited(job));
    limit(0);
    finish(job);
    start_job("other", {"h0"});
    start_primary();
    EXPECT_EQ(status().waiting_setting_count, 0U);
    EXPECT_FALSE(is_limited(train("1000")));
}

TEST_F(Namesakes, SettingsLiftedAtAStandbyThatNeverKnewThemStayLifted)
{
    limit(kLimitBps, "1000");
    ask({.command = REQUEST_MODE, .job = "eval", .mode = MODE_OBSERVE});
    start_standby();
    start_job("other", {"h0"});
    ASSERT_EQ(status().waiting_setting_count, 0U);
    EXPECT_FALSE(limit(0).refused);
    ask({.command = REQUEST_MODE, .job = "eval", .mode = MODE_UNSET});
    start_primary();
    EXPECT_EQ(status().waiting_setting_count, 0U);
    EXPECT_FALSE(is_limited(train("1000")));
}

TEST_F(Namesakes, ALiftOfAWaitingSettingHoldsThoughThePrimaryHasGivenItToAJob)
{
    const std::string standby_state = scratch.path("standby");

    limit(kLimitBps);
    scratch.write("standby", read_file(primary_state));
    options.settings_path = standby_state.c_str();
    start_scheduler();
    pass(SECOND_NS);
    ASSERT_FALSE(limit(0).refused);
    start_primary();

    const Sender &job = train("1000");

    ASSERT_TRUE(is_limited(job));
    options.settings_path = standby_state.c_str();
    start_scheduler();
    pass(SECOND_NS);
    ASSERT_EQ(status().job_count, 1U);
    EXPECT_FALSE(is_limited(job));
}

TEST_F(Namesakes, AStandbyWhoseClockIsBehindTakesALiftOfWhatItHasHandedOver)
{
    const auto visit = [&](const std::vector<ctl_setting> &settings) {
        const report visitor = {.is_snapshot = true,
                                .host = "h0",
                                .settings = settings.data(),
                                .setting_count = settings.size(),
                                .is_visit = true,
                                .settings_digest = 2};

        scheduler_inbox.emplace_back("h0", encode({MESSAGE_REPORT, {.report = visitor}}));
        exchange();
    };

    limit(kLimitBps, "1000");
    visit({});
    ASSERT_EQ(status().waiting_setting_count, 1U);
    visit({{.job = "train", .limit_stamp_ns = 5000 * SECOND_NS, .tenant = "1000"}});
    EXPECT_EQ(status().waiting_setting_count, 0U);
}

// Or the agents would carry the lists to and fro for ever.
TEST_F(Namesakes, SchedulersWithMoreSettingsThanAgentsKeepChooseTheSameOnes)
{
    std::vector<std::string> names(5000);
    std::vector<ctl_setting> settings;

    for (std::string &name : names) {
        name = std::to_string(settings.size());
        settings.push_back({.job = name.c_str(), .limit_stamp_ns = 1, .tenant = "1000"});
    }

    const auto digest_after_hearing = [&] {
        const report visitor = {.host = "h0",
                                .settings = settings.data(),
                                .setting_count = settings.size(),
                                .is_visit = true};

        options.settings_path = nullptr;
        start_scheduler();
        scheduler_inbox.emplace_back("h0", encode({MESSAGE_REPORT, {.report = visitor}}));
        train("1000");

        const uint64_t digest = host_settings_digest(agents["h0"].host);

        stop_agent("h0");
        return digest;
    };
    const uint64_t first = digest_after_hearing();

    ASSERT_GT(first, 1U);
    std::reverse(settings.begin(), settings.end());
    EXPECT_EQ(digest_after_hearing(), first);
}

TEST_F(Namesakes, OthersTakeOverFromAgentsThatKeptEverySettingAndHaveGone)
{
    for (int i = 0; i < 12; i++)
        start_job("other", {"h" + std::to_string(i)}, std::to_string(i).c_str());
    limit(kLimitBps, "1000");
    for (int i = 0; i < 10; i++)
        stop_agent("h" + std::to_string(i));
    pass(4 * SECOND_NS);
    start_job("more", {"h10"}); // agents here ask for no answer unless they have news
    start_standby();
    ASSERT_EQ(status().waiting_setting_count, 1U);
    EXPECT_STREQ(status().waiting_settings[0].job, "train");
}

TEST_F(Namesakes, StatusListsTenantsAndAgents)
{
    finish(train("1000"));
    train("2000");
    start_job("eval", {"h0", "h1"}, "2000");
    host_release(agents["h1"].host, true);
    exchange();

    const struct status &all = status();

    ASSERT_EQ(all.tenant_count, 2U);
    EXPECT_EQ(all.tenants[0].ended_jobs, 1U);
    EXPECT_STREQ(all.tenants[1].name, "2000");
    EXPECT_EQ(all.tenants[1].running_jobs, 2U);
    ASSERT_EQ(all.listed_agent_count, 2U);
    EXPECT_STREQ(all.listed_agents[0].host, "h0");
    EXPECT_EQ(all.listed_agents[0].jobs, 2U);
    EXPECT_FALSE(all.listed_agents[0].is_released);
    EXPECT_TRUE(all.listed_agents[1].is_released);
}

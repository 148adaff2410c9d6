// What the holder of each kind of key can and cannot do to a scheduler.
#include "tests/scheduler/site.h"

extern "C" {
#include "scheduler/core/quota.h"
}

// Two hosts with agents, on which tenant 1000 runs the job "first".
class Roles : public Site
{
protected:
    void SetUp() override
    {
        options.key = &own_key;
        keys[""] = {ROLE_OPERATOR};
        keys["h0"] = keys["h1"] = {ROLE_AGENT};
        keys["other-tenant"] = {ROLE_TENANT, "2000"};
        start_scheduler();
        first = start_job("first", {"h0", "h1"});
    }

    // A report as only a changed agent would send it.
    void say(const std::string &peer, struct report report)
    {
        report.session = report.session ? report.session : 999;
        report.serial = ++serial;
        report.host = report.host ? report.host : "h0";
        report.stamp_ns = now_ns;
        scheduler_inbox.emplace_back(peer, encode({MESSAGE_REPORT, {.report = report}}));
        exchange();
    }

    static report_member member_of(const char *job, uint64_t number = 1)
    {
        static const report_rank rank = {0};

        return {number, job, "1000", 1, 2, 1000000000, 1, &rank, 1};
    }

    void set_limit(uint64_t rate_bps)
    {
        ASSERT_FALSE(ask({REQUEST_LIMIT, "first", rate_bps}).as.reply.refused);
    }

    // What the agent of h0 has been given to keep.
    ctl_setting kept_setting()
    {
        struct report report;

        host_begin_session(agents["h0"].host, 555);
        host_report(agents["h0"].host, &report, now_ns);
        host_reported(agents["h0"].host, false);
        if (report.setting_count == 0)
            throw std::runtime_error("the agent keeps no setting");

        ctl_setting setting = report.settings[0];
        setting.job = "first";
        setting.tenant = "1000";
        return setting;
    }

    struct key own_key = {{ROLE_SCHEDULER}, {1}, {2}};
    uint64_t serial = 1000;
    Job first;
};

TEST_F(Roles, OnlyAnOperatorChangesAnything)
{
    for (const identity &holder : {identity{ROLE_AGENT}, identity{ROLE_TENANT, "1000"}}) {
        keys[""] = holder;
        for (const request_command command : {REQUEST_LIMIT, REQUEST_MODE, REQUEST_AB_TEST})
            EXPECT_TRUE(ask({command, "first", 1000000, MODE_OBSERVE}).as.reply.refused) << command;
    }
    keys[""] = {ROLE_OPERATOR};
    EXPECT_EQ(job_status("first").mode, MODE_ACTIVE);
    EXPECT_EQ(job_status("first").limit_bps, 0U);
}

TEST_F(Roles, EveryKeyMayPing)
{
    for (const identity &holder :
         {identity{ROLE_AGENT}, identity{ROLE_TENANT, "1000"}, identity{ROLE_OPERATOR}}) {
        keys[""] = holder;

        const message answer = ask({REQUEST_PING});

        ASSERT_EQ(answer.type, MESSAGE_REPLY);
        EXPECT_FALSE(answer.as.reply.refused) << answer.as.reply.text;
    }
}

TEST_F(Roles, ATenantSeesItsOwnJobsAndAnAgentNone)
{
    ready(start_job("second", {"h0", "h1"}, "2000"));
    ASSERT_EQ(status().job_count, 2U);
    ASSERT_GT(status().link_count, 0U);
    ask({.command = REQUEST_LIMIT, .job = "anyones", .rate_bps = 1000000});
    for (const char *tenant : {"1000", "2000"})
        ask({.command = REQUEST_LIMIT, .job = "later", .rate_bps = 1000000, .tenant = tenant});
    keys[""] = {ROLE_TENANT, "2000"};
    ASSERT_EQ(status().waiting_setting_count, 1U);
    EXPECT_STREQ(status().waiting_settings[0].tenant, "2000");
    ASSERT_EQ(status().tenant_count, 1U);
    EXPECT_STREQ(status().tenants[0].name, "2000");
    EXPECT_EQ(status().listed_agent_count, 0U);
    ASSERT_EQ(status().job_count, 1U);
    EXPECT_STREQ(status().jobs[0].name, "second");
    EXPECT_EQ(status().link_count, 0U);
    keys[""] = {ROLE_AGENT};
    EXPECT_EQ(status().job_count + status().link_count, 0U);
    EXPECT_EQ(status().tenant_count + status().waiting_setting_count, 0U);
}

TEST_F(Roles, ATenantsKeyReportsOnlyItsOwnJobsWhateverItClaims)
{
    const report_member claim = member_of("first");
    const report_totals totals = {.member = 1, .collectives = 77};

    say("other-tenant", {.is_snapshot = true,
                         .members = &claim,
                         .member_count = 1,
                         .totals = &totals,
                         .totals_count = 1});
    ASSERT_EQ(status().job_count, 2U);
    EXPECT_STREQ(status().jobs[1].tenant, "2000");
    EXPECT_EQ(status().jobs[1].collectives, 77U);
    EXPECT_EQ(status().jobs[0].collectives, 0U);
    EXPECT_EQ(status().jobs[0].hosts, 2U);
}

TEST_F(Roles, TwoTenantsWithOneJobNameAndCommunicatorShareNothingOnAHost)
{
    const Job twin = start_job("first", {"h0", "h1"}, "2000");

    ready(first);
    done(first);
    pass(SECOND_NS);
    ASSERT_EQ(status().job_count, 2U);
    EXPECT_EQ(status().jobs[0].collectives, 1U);
    EXPECT_EQ(status().jobs[1].collectives, 0U);
    ready(first);
    ready(twin);
    EXPECT_NE(first[0]->rate_bps(now_ns), twin[0]->rate_bps(now_ns)) << "they take turns";
}

TEST_F(Roles, NobodyTakesOverAnothersSessionOrHost)
{
    keys["bound"] = {ROLE_AGENT, "h7"};
    keys["operator"] = {ROLE_OPERATOR};
    // A full snapshot with no members would end the session's jobs.
    say("other-tenant", {.session = 1, .is_snapshot = true});
    say("bound", {.session = 1, .is_snapshot = true, .host = "h7"});
    say("bound", {.is_snapshot = true});
    say("operator", {.is_snapshot = true});
    EXPECT_EQ(status().dropped_messages, 4U);
    EXPECT_EQ(status().agents, 2U);
    EXPECT_EQ(job_status("first").hosts, 2U);
}

TEST_F(Roles, OnlyAnAgentIsBelievedAboutAHostsLinks)
{
    const report_sample down = {.interval_ns = MILLISECOND_NS, .state = 2};
    const auto down_count = [&] {
        const struct status &all = status();

        return std::count_if(all.links, all.links + all.link_count,
                             [](const status_link &link) { return link.state == LINK_DOWN; });
    };

    ready(first);
    say("other-tenant", {.nics = 1, .samples = &down, .sample_count = 1});
    EXPECT_EQ(down_count(), 0);
    say("h0", {.session = 998, .nics = 1, .samples = &down, .sample_count = 1});
    EXPECT_EQ(down_count(), 2);
}

TEST_F(Roles, AgentsHandBackWhatAnOperatorSetAndNothingElse)
{
    set_limit(5000000);

    ctl_setting altered = kept_setting();
    ctl_setting moved = altered;
    const ctl_setting invented = {"", MODE_OBSERVE, MODE_ACTIVE, INT64_C(1) << 60};

    moved.tenant = "2000";
    altered.limit_bps = 1000000;
    altered.limit_stamp_ns++;
    start_scheduler();
    pass(SECOND_NS);
    say("h0", {.settings = &altered, .setting_count = 1});
    say("h0", {.settings = &moved, .setting_count = 1});
    say("h0", {.settings = &invented, .setting_count = 1});
    EXPECT_EQ(job_status("first").limit_bps, 5000000U);
    EXPECT_EQ(status().mode, MODE_ACTIVE);
    EXPECT_EQ(status().waiting_setting_count, 0U);

    own_key.secret_key[0]++;
    start_scheduler();
    pass(SECOND_NS);
    EXPECT_EQ(job_status("first").limit_bps, 0U) << "another scheduler's seal";
}

TEST_F(Roles, ATenantCannotBringBackEvenATrueSetting)
{
    set_limit(5000000);

    const ctl_setting old = kept_setting();

    set_limit(0);
    agents["h0"].is_frozen = agents["h1"].is_frozen = true;
    start_scheduler();

    const report_member claim = member_of("first");
    say("h1", {.session = 997, .members = &claim, .member_count = 1});
    say("other-tenant", {.settings = &old, .setting_count = 1});
    EXPECT_EQ(job_status("first").limit_bps, 0U);
    say("h0", {.session = 998, .settings = &old, .setting_count = 1});
    EXPECT_EQ(job_status("first").limit_bps, 5000000U) << "as an agent can";
}

TEST_F(Roles, AFloodThroughATenantsKeyIsCutOffAndOthersAreStillServed)
{
    const std::vector<report_totals> totals(QUOTA_ENTRIES_PER_S / 5);
    const struct report flood = {.totals = totals.data(), .totals_count = totals.size()};

    for (int i = 0; i < 20; i++)
        say("other-tenant", flood);
    EXPECT_EQ(status().dropped_messages, 11U);
    keys[""] = {ROLE_TENANT, "1000"};
    EXPECT_EQ(status().job_count, 1U);
    pass(SECOND_NS);
    say("other-tenant", flood);
    EXPECT_EQ(status().dropped_messages, 11U) << "it is heard again once it slows down";
}

TEST_F(Roles, ATenantCannotOpenSessionsWithoutEndAndItsEmptyOnesMakeWay)
{
    const report_member late = member_of("late");

    for (uint64_t i = 0; i < QUOTA_SESSIONS + 10; i++)
        say("other-tenant", {.session = 5000 + i});
    say("other-tenant", {.session = 4000, .members = &late, .member_count = 1});
    EXPECT_EQ(status().agents, 2U + QUOTA_SESSIONS);
    EXPECT_EQ(job_status("late").hosts, 1U);
    pass(3 * SECOND_NS);
    say("other-tenant", {});
    EXPECT_EQ(status().agents, 3U);
}

TEST_F(Roles, ATenantThatMakesUpJobsLeavesRoomForOthers)
{
    std::deque<std::string> names;

    for (int batch = 0; batch < 3; batch++) {
        std::vector<report_member> members;

        while (members.size() < QUOTA_JOBS / 2)
            members.push_back(member_of(names.emplace_back(std::to_string(names.size())).c_str(),
                                        members.size() + 1));
        say("other-tenant", {.session = uint64_t(5000 + batch),
                             .members = members.data(),
                             .member_count = members.size()});
    }
    start_job("late", {"h0", "h1"});
    EXPECT_EQ(status().job_count, 2U + QUOTA_JOBS);
    EXPECT_EQ(job_status("late").hosts, 2U);
}

TEST_F(Site, WithoutKeysAUsersAgentReportsOnlyThatUsersJobs)
{
    // The agent knows its user by this process's number, as one in a container would by its own.
    const std::string own = std::to_string(geteuid());

    keys["h0"] = {ROLE_TENANT, "4242"};
    start_scheduler();

    const Job foreign = start_job("train", {"h0"}, "4343");
    const Job mine = start_job("train", {"h0"}, own.c_str());

    ASSERT_EQ(status().job_count, 1U);
    EXPECT_STREQ(status().jobs[0].tenant, "4242");
    EXPECT_STREQ(status().listed_agents[0].tenant, "4242");
    ask({REQUEST_LIMIT, "train", 5000000});
    EXPECT_EQ(mine[0]->limit_bps(now_ns), 5e6);
    EXPECT_EQ(foreign[0]->limit_bps(now_ns), 0);
}

TEST_F(Collision, ARestartedAgentIsHeardAtOnceAndItsOldSessionsLateWordsAreIgnored)
{
    struct message late = {MESSAGE_REPORT};

    first[0]->count(8);
    host_begin_session(agents["h0"].host, 1);
    host_report(agents["h0"].host, &late.as.report, now_ns);

    const std::string delayed = encode(late);

    host_reported(agents["h0"].host, true);
    stop_agent("h0");
    pass(MILLISECOND_NS);
    attach("h0", *first[0]);
    attach("h0", *second[0]);
    for (const Job &job : {first, second}) {
        done(job);
        ready(job);
    }
    ASSERT_EQ(status().agents, 3U) << "the old session has yet to time out";
    ASSERT_TRUE(is_paced());

    const uint64_t collectives = job_status("first").collectives;

    agents["h0"].is_frozen = true; // so that it cannot put things right
    scheduler_inbox.emplace_back("old connection", delayed);
    EXPECT_EQ(job_status("first").collectives, collectives);
    EXPECT_EQ(job_status("first").sent_bytes, 2 * kBytes);
}

// One tenant's flood of jobs, against each bounded table.
#include "tests/scheduler/site.h"

extern "C" {
#include "analysis/attribution/attributor.h"
#include "scheduler/core/quota.h"
#include "scheduler/metrics/metrics.h"
}

using testing::HasSubstr;
using testing::Not;

class Flood : public Site
{
protected:
    void SetUp() override
    {
        start_scheduler();
    }

    // One agent reports jobs of one rank, named PREFIX0 and on.
    void report_jobs(const char *tenant, const std::string &prefix, size_t count, bool have_ended)
    {
        static const report_rank rank = {0};
        std::deque<std::string> names;
        std::vector<report_member> members;
        std::vector<report_totals> totals;

        for (size_t i = 0; i < count; i++) {
            const char *name = names.emplace_back(prefix + std::to_string(i)).c_str();

            members.push_back({++last_member, name, tenant, 1, 1, 1000000000, 1, &rank, 1});
            if (have_ended)
                totals.push_back({.member = last_member, .left = true});
        }

        const struct report report = {.session = 999,
                                      .serial = ++serial,
                                      .host = "h9",
                                      .stamp_ns = now_ns,
                                      .members = members.data(),
                                      .member_count = members.size(),
                                      .totals = totals.data(),
                                      .totals_count = totals.size()};

        scheduler_inbox.emplace_back("h9", encode({MESSAGE_REPORT, {.report = report}}));
    }

    size_t running_count(const std::string &tenant)
    {
        const struct status &all = status();

        return size_t(std::count_if(all.jobs, all.jobs + all.job_count, [&](const status_job &job) {
            return job.tenant == tenant && !job.ended;
        }));
    }

    uint64_t serial = 0;
    uint64_t last_member = 0;
};

TEST_F(Flood, EndedJobsMakeWayForTheirTenantsNextEvenWithinOneBatch)
{
    start_job("early", {"h0", "h1"});
    report_jobs("1000", "pipe-a", QUOTA_JOBS / 2, true);
    report_jobs("1000", "pipe-b", QUOTA_JOBS / 2, true);
    start_job("train", {"h0", "h1"});
    EXPECT_EQ(status().job_count, size_t(QUOTA_JOBS));
    EXPECT_EQ(status().dropped_messages, 0U);
    EXPECT_EQ(job_status("early").hosts, 2U);
    EXPECT_EQ(job_status("train").hosts, 2U);
    EXPECT_THROW(job_status("pipe-a0"), std::runtime_error);
}

TEST_F(Flood, AFullSchedulerTakesRoomFromTheTenantWithTheMostJobs)
{
    options.max_jobs = 100;
    start_scheduler();
    report_jobs("2000", "many", 80, false);
    report_jobs("3000", "some", 20, false);
    start_job("train", {"h0", "h1"});
    EXPECT_EQ(job_status("train").hosts, 2U);
    EXPECT_EQ(running_count("2000"), 79U);
    EXPECT_EQ(running_count("3000"), 20U);
}

TEST_F(Flood, AFullHostTakesRoomFromTheTenantWithTheMostCommunicators)
{
    report_jobs("2000", "many", QUOTA_ALL_MEMBERS_OF_A_SESSION, false);
    report_jobs("1000", "train", 2, false);
    EXPECT_EQ(running_count("1000"), 2U);
    EXPECT_EQ(running_count("2000"), QUOTA_ALL_MEMBERS_OF_A_SESSION - 2U);
}

TEST_F(Flood, AFullReportStillHasRoomForAnotherTenantsCollective)
{
    Sender &noisy = *start_job("noisy", {"h0", "h1"}, "2000")[0];
    Sender &quiet = *start_job("train", {"h0", "h1"})[0];
    Agent &agent = agents["h0"];
    const auto run_collective = [&](Sender &sender) {
        sender.ready(kBytes, 1, now_ns);
        sender.done(now_ns);
        host_look(agent.host, agent.processes.at(&sender), now_ns);
    };
    struct report report;

    for (int i = 0; i < OUTBOX_MAX_EVENTS; i++)
        run_collective(noisy);
    run_collective(quiet);
    host_report(agent.host, &report, now_ns);
    EXPECT_GT(report.dropped_events, 0U);
    EXPECT_EQ(report.events[report.event_count - 1].id, quiet.id);
    EXPECT_EQ(report.events[report.event_count - 1].state, REPORT_DONE);
    host_reported(agent.host, false);
}

TEST_F(Flood, MetricsNameEachTenantsOldestJobs)
{
    FILE *stream = fopen(scratch.path("metrics").c_str(), "w");

    report_jobs("2000", "many", 300, false);
    report_jobs("1000", "train", 2, false);
    metrics_write(&status(), 256, stream);
    fclose(stream);

    const std::string text = read_file(scratch.path("metrics"));

    for (const char *part : {"\"train0\"", "\"train1\"", "\"many253\"", "_unlabelled 46\n"})
        EXPECT_THAT(text, HasSubstr(part));
    EXPECT_THAT(text, Not(HasSubstr("\"many254\"")));
}

class FloodedAccounts : public testing::Test
{
protected:
    static constexpr size_t kMoreThanFit = 2100;

    FloodedAccounts()
    {
        take({RECORD_START, {.start = {600000 * SECOND_NS, "tactus"}}});
        for (const char *host : {"h0", "h1"})
            take({RECORD_CABLE, {.cable = {host, "switch", true, false, 0, 1e9}}});
    }

    ~FloodedAccounts() override
    {
        attributor_destroy(attributor);
        store_destroy(store);
        msgpack_zone_free(zone);
    }

    void take(const struct record &record)
    {
        ASSERT_TRUE(attributor_take(attributor, &record, &error)) << error.text;
    }

    void describe(const char *tenant, const std::string &job)
    {
        const struct record_flow flow = {"h0", "h1", 0, 0, 1};

        take({RECORD_PATTERN,
              {.pattern = {++last_pattern, job.c_str(), tenant, 1, 1, "", 2, 0, 1, &flow, 1}}});
    }

    void post(const char *tenant, const std::string &job, int64_t second)
    {
        const store_slot page = {job.c_str(), tenant, second};

        store_add_work(store, &page, 1, 1);
    }

    void blame(const char *tenant, const std::string &job, int64_t second,
               const std::string &contender)
    {
        const store_slot page = {job.c_str(), tenant, second};
        const explanation_cause cause = {CAUSE_JOB, 1, contender.c_str(), "3000", ""};

        store_add_loss(store, &page, &cause);
    }

    void flood(int64_t second)
    {
        for (size_t i = 0; i < kMoreThanFit; i++)
            post("2000", "many" + std::to_string(i), second);
    }

    bool explains(const char *job)
    {
        struct request request = {.job = job, .duration_ns = 60 * SECOND_NS};

        request.tenant = "";
        return store_explain(store, &request, zone, &answer, &error);
    }

    struct attribution_store *store = store_create(nullptr);
    struct attributor *attributor = attributor_create(store);
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct explanation answer;
    struct error error;
    uint64_t last_pattern = 0;
};

TEST_F(FloodedAccounts, AnotherTenantsJobsAreExplainedWhetherTheyCameBeforeOrAfter)
{
    post("1000", "before", 1000);
    store_close_second(store, 1500);
    flood(1501);
    post("1000", "after", 1501);
    EXPECT_TRUE(explains("before")) << error.text;
    EXPECT_TRUE(explains("after")) << error.text;
}

TEST_F(FloodedAccounts, ATenantsEndedJobsGoBeforeItsRunningOnes)
{
    post("2000", "running", 1000);
    flood(1000);
    post("2000", "running", 1020);
    store_close_second(store, 1020);
    post("2000", "next", 1021);
    EXPECT_TRUE(explains("running")) << error.text;
    EXPECT_TRUE(explains("next")) << error.text;
    EXPECT_FALSE(explains("many0"));
}

TEST_F(FloodedAccounts, AnothersOldestEndedJobsGoBeforeARunningOneIsRefused)
{
    for (int i = 0; i < 1000; i++)
        post("1000", "ended" + std::to_string(i), 1000);
    store_close_second(store, 1020);
    flood(1021);
    post("3000", "third", 1021);
    for (const char *job : {"many1048", "many1535", "third", "ended500", "ended999"})
        EXPECT_TRUE(explains(job)) << error.text;
    EXPECT_FALSE(explains("ended0"));
}

TEST_F(FloodedAccounts, AnotherTenantsCausesKeepTheirNames)
{
    for (int i = 0; i < 70000; i++) {
        const std::string job = "many" + std::to_string(i / 800);

        post("2000", job, 1000 + i / 8 % 100);
        blame("2000", job, 1000 + i / 8 % 100, "rival" + std::to_string(i));
    }
    post("1000", "train", 1100);
    blame("1000", "train", 1100, "culprit");
    ASSERT_TRUE(explains("train")) << error.text;
    EXPECT_STREQ(answer.causes[0].job, "culprit");
}

TEST_F(FloodedAccounts, AnotherTenantsPatternsFindRoom)
{
    for (int i = 0; i < 33000; i++)
        describe("2000", "many");
    describe("1000", "train");
    take(
        {RECORD_COLLECTIVE, {.collective = {last_pattern, 1000000, 0, 8 * MILLISECOND_NS, 0, ""}}});
    attributor_finish(attributor);
    EXPECT_TRUE(explains("train")) << error.text;
}

#include <deque>
#include <gmock/gmock.h>
#include <sstream>

extern "C" {
#include "scheduler/metrics/metrics.h"
}

class HealthMetrics : public testing::Test
{
protected:
    struct health &add_job(const char *name, health_cause cause, const char *tenant = "1")
    {
        jobs.push_back(
            {.name = name, .tenant = tenant, .health = {.cause = cause, .since_s = 12.5}});
        return jobs.back().health;
    }

    // The lines that begin with tactus_PREFIX, less that much.
    std::vector<std::string> series(const std::string &prefix, bool is_public = false) const
    {
        const struct status status = {.policy = "tactus",
                                      .mode = MODE_OBSERVE,
                                      .jobs = jobs.data(),
                                      .job_count = jobs.size(),
                                      .suspects = suspects.data(),
                                      .suspect_count = suspects.size()};
        char *bytes = nullptr;
        size_t size = 0;
        FILE *stream = open_memstream(&bytes, &size);
        std::vector<std::string> found;

        if (is_public)
            metrics_write_public(&status, stream);
        else
            metrics_write(&status, max_jobs, stream);
        fclose(stream);

        std::istringstream text(bytes);
        free(bytes);
        for (std::string line; std::getline(text, line);) {
            if (line.rfind("tactus_" + prefix, 0) == 0)
                found.push_back(line.substr(strlen("tactus_") + prefix.size()));
        }
        return found;
    }

    std::string named_jobs() const
    {
        std::string names;

        for (const std::string &line : series("job_health_info{job_name=\""))
            names += line.substr(0, line.find('"')) + " ";
        return names;
    }

    std::vector<status_job> jobs;
    std::vector<health_suspect> suspects;
    size_t max_jobs = 256;
};

TEST_F(HealthMetrics, NameEachCulpritOnceAndAsText)
{
    const health_rank ranks[] = {
        {2, "h\"} 1", 123, "0000:3b:00.0"}, {3, "h3", 0, ""}, {3, "h3", 0, ""}};
    struct health &health = add_job("a\\", HEALTH_LATE_RANK);
    const std::string job = R"({job_name="a\\",tenant="1")";
    const std::string state = job + R"(,state="straggler",cause="late_rank")";

    health.ranks = ranks;
    health.rank_count = 3;
    health.more_ranks = 4;
    health.unknown_ranks = 5;
    health.cost = 0.25;
    EXPECT_THAT(series("job_fault_seconds"),
                testing::ElementsAre(
                    state + R"(,rank="2",host="h\"} 1",pid="123",gpu="0000:3b:00.0"} 12.5)",
                    state + R"(,rank="3",host="h3",pid="",gpu=""} 12.5)"));
    EXPECT_THAT(series("job_health_info"), testing::ElementsAre(state + "} 1"));
    EXPECT_THAT(series("job_health_cost_ratio"), testing::ElementsAre(job + "} 0.25"));
    EXPECT_THAT(series("job_culprit_ranks"), testing::ElementsAre(job + "} 7"));
    EXPECT_THAT(series("job_unknown_ranks"), testing::ElementsAre(job + "} 5"));
}

TEST_F(HealthMetrics, GiveEveryUnwellJobAFaultAndNoOther)
{
    const health_connection connection = {{0, "h0", 1, ""}, {1, "h1", 2, ""}};
    const health_connection connections[] = {connection, connection};
    const health_link links[] = {{"leaf0:spine1"}, {"spine1:leaf1"}};
    struct health &health = add_job("cut", HEALTH_DEAD_LINK);

    health.connections = connections;
    health.connection_count = 2;
    health.links = links;
    health.link_count = 2;
    add_job("odd", HEALTH_UNEXPLAINED);
    add_job("idle", HEALTH_IDLE);
    add_job("well", HEALTH_NO_CAUSE);
    EXPECT_THAT(
        series("job_fault_seconds"),
        testing::ElementsAre(
            R"({job_name="cut",tenant="1",state="stalled",cause="dead_link",from_rank="0",)"
            R"(from_host="h0",to_rank="1",to_host="h1",links="leaf0:spine1 spine1:leaf1"} 12.5)",
            R"({job_name="odd",tenant="1",state="stalled",cause="unexplained"} 12.5)"));
    EXPECT_THAT(series("job_health_info"),
                testing::Contains(R"({job_name="idle",tenant="1",state="ok",cause="idle"} 1)"));
    EXPECT_THAT(series("job_health_cost_ratio"), testing::IsEmpty());
}

TEST_F(HealthMetrics, BoundAJobsCulprits)
{
    std::vector<health_rank> ranks(100, {0, "h0", 1, ""});
    struct health &health = add_job("a", HEALTH_GONE);

    for (uint32_t i = 0; i < ranks.size(); i++)
        ranks[i].rank = i;
    health.ranks = ranks.data();
    health.rank_count = ranks.size();
    EXPECT_EQ(series("job_fault_seconds").size(), size_t(HEALTH_MAX_NAMED));
}

TEST_F(HealthMetrics, CutOffWellJobsFirst)
{
    add_job("old", HEALTH_NO_CAUSE);
    add_job("other", HEALTH_IDLE, "2");
    add_job("slow", HEALTH_SLOW_NIC);
    add_job("stuck", HEALTH_STOPPED);
    max_jobs = 3;
    EXPECT_EQ(named_jobs(), "old slow stuck ");
    max_jobs = 2;
    EXPECT_EQ(named_jobs(), "slow stuck ");
    max_jobs = 1;
    EXPECT_EQ(named_jobs(), "stuck ");
    EXPECT_THAT(series("jobs_unlabelled"), testing::ElementsAre(" 3"));
}

TEST_F(HealthMetrics, LetNoTenantsStallsHideAnothersStraggler)
{
    for (const char *name : {"a", "b", "c"})
        add_job(name, HEALTH_STOPPED);
    add_job("slow", HEALTH_LATE_RANK, "2");
    max_jobs = 2;
    EXPECT_EQ(named_jobs(), "a slow ");
}

TEST_F(HealthMetrics, KeepTheMostBlamedSuspects)
{
    std::deque<std::string> names;

    for (int i = 0; i < 300; i++)
        suspects.push_back({SUSPECT_HOST, names.emplace_back("h" + std::to_string(i)).c_str(),
                            HEALTH_LATE_RANK, 9, 1, 0});
    suspects.push_back({SUSPECT_LINK, "leaf0:spine1", HEALTH_SLOW_LINK, 3, 2, 4.5});

    const std::string link = R"({kind="link",name="leaf0:spine1",cause="slow_link"} )";
    EXPECT_THAT(series("suspect_jobs"), testing::SizeIs(256));
    EXPECT_THAT(series("suspect_jobs"), testing::Contains(link + "3"));
    EXPECT_THAT(series("suspect_tenants"), testing::Contains(link + "2"));
    EXPECT_THAT(series("suspect_age_seconds"), testing::Contains(link + "4.5"));
}

TEST_F(HealthMetrics, CountForAnyoneAndNameNothing)
{
    add_job("secret", HEALTH_STOPPED);
    add_job("idle", HEALTH_IDLE);
    add_job("over", HEALTH_GONE);
    jobs.back().ended = true;
    suspects.push_back({SUSPECT_HOST, "secret", HEALTH_DEAD_NIC, 2, 2, 0});
    EXPECT_THAT(series("jobs_by_health", true),
                testing::ElementsAre(R"({state="ok"} 1)", R"({state="straggler"} 0)",
                                     R"({state="stalled"} 1)"));
    EXPECT_THAT(series("suspects", true),
                testing::ElementsAre(R"({kind="host"} 1)", R"({kind="link"} 0)"));
    EXPECT_THAT(series("", true), testing::Each(testing::Not(testing::HasSubstr("secret"))));
}

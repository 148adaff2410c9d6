// A job's health where people look: the log, `status` and `top`.
#include "tests/analysis/health/fixture.h"

#include <zmq.h>

extern "C" {
#include "cli/top_tables.h"
}

using testing::ContainsRegex;
using testing::HasSubstr;

class Shown : public Health
{
protected:
    // A job that is well, one that is slowed and one that is stalled.
    void start_jobs()
    {
        model_spec spec = job_of(MODEL_DATA, 2);

        start_cluster(6);
        spec.name = "fine";
        start_job(spec, 0);
        spec.name = "slow";
        start_job(spec, 2);
        model_job_slow_gpu(job, 1, 1.4);
        spec.name = "stuck";
        start_job(spec, 4);
        model_job_set_fault(job, 1, MODEL_STOPPED);
        pass(10 * SECOND_NS);
    }

    // What the real command prints, when the modelled cluster answers it.
    std::string print_status(std::vector<std::string> flags)
    {
        const std::string endpoint = "ipc://" + scratch.path("scheduler");
        struct channel channel = {};
        struct message message;
        struct error error;
        struct peer peer;

        flags.insert(flags.begin(), {kTactus, "status", "--scheduler", endpoint});
        EXPECT_TRUE(channel_listen(&channel, endpoint.c_str(), &error)) << error.text;

        Process command(flags);

        if (eventually([&] {
                channel_wait(&channel, ZMQ_POLLIN, -1, clock_now_ns() + 10 * MILLISECOND_NS);
                return channel_receive(&channel, &peer, &message, &error) == CHANNEL_MESSAGE;
            }))
            channel_send(&channel, &peer, model_cluster_ask(cluster, nullptr, &message.as.request));

        const Outcome outcome = command.wait();

        channel_close(&channel);
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return outcome.out;
    }

    Scratch scratch;
};

TEST_F(Shown, InTheLogOnceWhenItBeginsAndOnceWhenItEnds)
{
    struct log log = {fopen(scratch.path("log").c_str(), "w")};

    options.log = &log;
    start(job_of(MODEL_DATA, 2));
    model_job_set_fault(job, 1, MODEL_STOPPED);
    pass(30 * SECOND_NS);
    model_job_set_fault(job, 1, MODEL_SOUND);
    pass(10 * SECOND_NS);
    stop_cluster();
    fclose(log.stream);

    const std::string text = read_file(scratch.path("log"));

    EXPECT_THAT(text,
                ContainsRegex("job job of tenant 1000 is stalled \\(stopped\\): no collective "
                              "for [0-9] s; [^\n]*rank 1 on h1 [^\n]*is stopped\n"
                              "[^\n]*job job of tenant 1000 is no longer stalled\n"));
    EXPECT_EQ(text.find("is stalled"), text.rfind("is stalled")) << text;
}

TEST_F(Shown, ByStatusWithTheGravestFirst)
{
    start_jobs();

    const std::string text = print_status({});

    EXPECT_THAT(text, ContainsRegex("\nstuck [^\n]*stalled: stopped, rank 1 on h5\n"));
    EXPECT_THAT(text, ContainsRegex("\nslow [^\n]*straggler: late_rank, rank 1 on h3\n"));
    EXPECT_THAT(text, ContainsRegex("\nJob stuck: no collective for [0-9]+ s; [^\n]*is stopped\\.\n"
                                    "  rank 1 on h5 \\(pid 1005, GPU 0000:10:00.0\\)\n"
                                    "Job slow: rank 1 on h3 is late to its collectives"));
    EXPECT_THAT(text, ContainsRegex("\nh3 +host +1 +1 +0s ago +late_rank\n"));
    EXPECT_THAT(text, testing::Not(HasSubstr("Job fine")));
}

TEST_F(Shown, ByStatusAsJson)
{
    start_jobs();

    const Json json(print_status({"--json"}));
    const Json fine = json["jobs"].find("name", "fine")["health"];
    const Json slow = json["jobs"].find("name", "slow")["health"];
    const Json stuck = json["jobs"].find("name", "stuck")["health"];

    EXPECT_EQ(fine["state"].string(), "ok");
    EXPECT_TRUE(fine["cause"].is_null());
    EXPECT_EQ(slow["state"].string(), "straggler");
    EXPECT_NEAR(slow["cost"].number(), 0.24, 0.04);
    EXPECT_EQ(stuck["state"].string(), "stalled");
    EXPECT_EQ(stuck["cause"].string(), "stopped");
    EXPECT_NEAR(stuck["since_s"].number(), 10, 1.5);
    ASSERT_EQ(stuck["ranks"].size(), 1u);
    EXPECT_EQ(stuck["ranks"][0]["rank"].number(), 1);
    EXPECT_EQ(stuck["ranks"][0]["host"].string(), "h5");
    EXPECT_EQ(stuck["ranks"][0]["pid"].number(), 1005);
    EXPECT_EQ(stuck["ranks"][0]["gpu"].string(), "0000:10:00.0");
    EXPECT_EQ(json["suspects"].find("name", "h3")["cause"].string(), "late_rank");
}

TEST_F(Shown, ByTopWithTheGravestFirst)
{
    top_tables tables = {};

    start_jobs();
    ASSERT_TRUE(top_tables_update(&tables, &status(), SECOND_NS));
    ASSERT_EQ(tables.jobs.count, 4u);
    EXPECT_THAT(tables.jobs.lines[1].text,
                ContainsRegex("^stuck .*stalled: stopped, rank 1 on h5"));
    EXPECT_THAT(tables.jobs.lines[2].text, ContainsRegex("^slow .*straggler: late_rank, rank 1"));
    EXPECT_THAT(tables.jobs.lines[3].text, testing::StartsWith("fine "));
    EXPECT_TRUE(tables.jobs.lines[1].is_notable && tables.jobs.lines[2].is_notable);
    EXPECT_FALSE(tables.jobs.lines[3].is_notable);
    top_tables_clear(&tables);
}

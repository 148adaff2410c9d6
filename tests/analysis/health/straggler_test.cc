// Jobs that are slowed, and jobs that are merely uneven.
#include "tests/analysis/health/fixture.h"

using testing::ElementsAre;

class Straggler : public Health
{
protected:
    // The part of its time that the job loses, by its own steps.
    template <typename Fault> double cost_of(Fault inflict)
    {
        const auto count_steps = [&] {
            const uint64_t before = model_job_steps(job);

            pass(60 * SECOND_NS);
            return double(model_job_steps(job) - before);
        };
        const double usual = count_steps();

        inflict();
        return 1 - count_steps() / usual;
    }

    // Rings over two leaves, whose collectives the scheduler hears of.
    model_spec start_on_fabric()
    {
        model_spec spec = job_of(MODEL_DATA, 4);

        spec.publishes_events = true;
        options.hosts_per_leaf = 2;
        options.tick_ns = 25 * MILLISECOND_NS;
        start(spec);
        return spec;
    }
};

TEST_F(Straggler, IsNamedAloneInEachShape)
{
    for (const model_shape shape : {MODEL_DATA, MODEL_SHARDED, MODEL_PIPELINE, MODEL_EXPERT}) {
        start(job_of(shape, 4, 2));
        model_job_slow_gpu(job, 5, 1.4);
        EXPECT_EQ(alarm_within(10), (Finding{"late_rank", {5}})) << shape;
    }
}

TEST_F(Straggler, IsToldWithItsCostUntilItRecovers)
{
    start(job_of(MODEL_SHARDED, 4));

    const double cost = cost_of([&] { model_job_slow_gpu(job, 2, 1.15); });

    ASSERT_NEAR(cost, 0.1, 0.02);
    EXPECT_EQ(finding(), (Finding{"late_rank", {2}}));
    EXPECT_NEAR(health().cost, cost, 0.03);
    model_job_slow_gpu(job, 2, 1);
    pass(10 * SECOND_NS);
    EXPECT_EQ(finding(), Finding{});
}

TEST_F(Straggler, IsFoundThoughItAlwaysWasOne)
{
    const model_spec spec = job_of(MODEL_DATA, 4);

    start_cluster(4);
    job = model_cluster_start(cluster, &spec, 0);
    model_job_slow_gpu(job, 2, 1.2);
    pass(30 * SECOND_NS);
    EXPECT_EQ(finding(), (Finding{"late_rank", {2}}));
}

TEST_F(Straggler, IsFoundInAFewLongIterations)
{
    model_spec spec = job_of(MODEL_SHARDED, 4);

    spec.iteration_ns = 10 * SECOND_NS;
    start(spec);
    ASSERT_TRUE(stays_ok(100));
    model_job_slow_gpu(job, 2, 1.2);
    EXPECT_EQ(alarm_within(70), (Finding{"late_rank", {2}}));
}

TEST_F(Straggler, IsNoneForOneSlowIterationHoweverLong)
{
    model_spec spec = job_of(MODEL_SHARDED, 4);

    spec.iteration_ns = 15 * SECOND_NS;
    start(spec);
    ASSERT_TRUE(stays_ok(100));
    model_job_slow_gpu(job, 2, 1.3);
    EXPECT_TRUE(stays_ok(15));
    model_job_slow_gpu(job, 2, 1);
    EXPECT_TRUE(stays_ok(60));
}

// Each bucket's all-reduce shows the same delay again.
TEST_F(Straggler, IsNoneForAFewPercentThatOverlapMagnifies)
{
    model_spec spec = job_of(MODEL_DATA, 4);

    spec.overlaps = true;
    spec.speed_spread = 0;
    start_cluster(4);
    job = model_cluster_start(cluster, &spec, 0);
    model_job_slow_gpu(job, 2, 1.04);
    pass(SECOND_NS);
    EXPECT_TRUE(stays_ok(120));
}

TEST_F(Straggler, IsNoneForRanksThatLeaveTheRingsSendsToOthers)
{
    model_spec spec = job_of(MODEL_EXPERT, 2, 4);

    spec.nics = 1;
    spec.network_share = 0.4;
    start(spec);
    EXPECT_TRUE(stays_ok(120));
}

TEST_F(Straggler, IsNoneWhenUnevenStagesReturnFromAnEvaluation)
{
    model_spec spec = job_of(MODEL_PIPELINE, 4);

    spec.stages = 4;
    start(spec);
    ASSERT_TRUE(stays_ok(120));
    model_job_take_break(job, MODEL_EVALUATION, 60 * SECOND_NS);
    EXPECT_TRUE(stays_ok(120));
}

TEST_F(Straggler, IsNoneThoughEvaluationsHaveBeenMostOfAJobsLife)
{
    for (int64_t seconds = 30; seconds <= 120; seconds += 10) {
        start(job_of(MODEL_PIPELINE, 2, 2));
        ASSERT_TRUE(stays_ok(40));
        model_job_take_break(job, MODEL_EVALUATION, seconds * SECOND_NS);
        EXPECT_TRUE(stays_ok(int(seconds) + 40)) << seconds;
    }
}

TEST_F(Straggler, IsNoLongerNamedOnceItsAgentIsSilent)
{
    start(job_of(MODEL_DATA, 4));
    model_job_slow_gpu(job, 2, 1.4);
    ASSERT_EQ(alarm_within(10), (Finding{"late_rank", {2}}));
    model_cluster_set_agent(cluster, 2, MODEL_AGENT_SILENT);
    pass(6 * SECOND_NS);
    EXPECT_TRUE(stays_ok(30));
}

TEST_F(Straggler, MayBeANic)
{
    start(job_of(MODEL_DATA, 4));

    const double cost = cost_of([&] { model_job_slow_nic(job, 2, 0, 3); });

    EXPECT_EQ(finding(), (Finding{"slow_nic", {2}}));
    EXPECT_THAT(connections(), ElementsAre("1>2", "2>3"));
    EXPECT_NEAR(health().cost, cost, 0.03);
}

TEST_F(Straggler, MayBeALink)
{
    start_on_fabric();
    model_job_slow_path(job, 1, 2, 3);
    model_job_slow_path(job, 3, 0, 3);
    EXPECT_EQ(alarm_within(10), Finding{"slow_link"});
    EXPECT_THAT(connections(), ElementsAre("1>2", "3>0"));
    EXPECT_THAT(links(), testing::AllOf(testing::Not(testing::IsEmpty()),
                                        testing::Each(testing::HasSubstr("spine0"))));
}

TEST_F(Straggler, IsNoneWhereANeighbourSharesTheLink)
{
    model_spec neighbour = start_on_fabric();
    model_job *own = job;

    neighbour.name = "neighbour";
    neighbour.seed++;
    start_job(neighbour);
    model_job_slow_path(own, 1, 2, 2);
    EXPECT_TRUE(stays_ok(10));
    EXPECT_EQ(finding(), Finding{"neighbour"});
    EXPECT_GT(health().cost, 0.1);
    EXPECT_EQ(status().suspect_count, 0u);
}

TEST_F(Straggler, IsNoneUnderAnOperatorsLimit)
{
    const request limit = {
        .command = REQUEST_LIMIT, .job = "job", .rate_bps = uint64_t(MODEL_NIC_BPS / 3)};

    options.mode = MODE_ACTIVE;
    start_on_fabric();
    ASSERT_FALSE(model_cluster_ask(cluster, nullptr, &limit)->as.reply.refused);
    EXPECT_TRUE(stays_ok(10));
    EXPECT_EQ(finding(), Finding{"pacing"});
    EXPECT_THAT(health().text, testing::HasSubstr("an operator's limit"));
}

// Jobs that stand still: who is named, and who is not.
#include "tests/analysis/health/fixture.h"

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

using Stall = Health;

// In the pipeline, rank 5 is in the first stage, and its host's other rank waits over NVLink.
class StallOfEachShape : public Health,
                         public testing::WithParamInterface<std::tuple<model_shape, bool>>
{
protected:
    Finding inflict(model_fault fault)
    {
        model_spec spec = job_of(std::get<0>(GetParam()), 8, 2);

        spec.runs_ahead = spec.overlaps = std::get<1>(GetParam());
        start(spec);
        EXPECT_EQ(finding(), Finding{});
        model_job_set_fault(job, 5, fault);
        return alarm_within(10);
    }
};

INSTANTIATE_TEST_SUITE_P(, StallOfEachShape,
                         testing::Combine(testing::Values(MODEL_DATA, MODEL_SHARDED, MODEL_PIPELINE,
                                                          MODEL_EXPERT),
                                          testing::Bool()));

TEST_P(StallOfEachShape, NamesOnlyTheRankThatNeverLaunches)
{
    EXPECT_EQ(inflict(MODEL_HANGS), (Finding{"not_launched", {5}}));
}

TEST_P(StallOfEachShape, NamesOnlyTheRankThatIsStopped)
{
    EXPECT_EQ(inflict(MODEL_STOPPED), (Finding{"stopped", {5}}));
}

TEST_P(StallOfEachShape, NamesOnlyTheRankThatIsGone)
{
    EXPECT_EQ(inflict(MODEL_KILLED), (Finding{"gone", {5}}));
}

TEST_P(StallOfEachShape, NamesOnlyTheRankThatLaunchesAnotherSize)
{
    EXPECT_EQ(inflict(MODEL_MISMATCHES), (Finding{"mismatch", {5}}));
}

TEST_F(Stall, SaysWhereTheRankIsAndHowFarEachGot)
{
    start(job_of(MODEL_DATA, 4, 2));
    model_job_set_fault(job, 5, MODEL_STOPPED);
    pass(16 * SECOND_NS);

    const uint64_t count = model_job_page(job, 5)->slots[0].progress.launch_count;
    const struct health &found = health();

    EXPECT_THAT(found.text,
                ContainsRegex("^no collective for 1[56] s; 7 of 8 ranks are in "
                              "all-reduce " +
                              std::to_string(count + 1) + "; rank 5 on h2 last launched " +
                              std::to_string(count) + ", and is stopped$"));
    ASSERT_EQ(found.rank_count, 1u);
    EXPECT_STREQ(found.ranks[0].host, "h2");
    EXPECT_EQ(found.ranks[0].pid, MODEL_FIRST_PID + 5u);
    EXPECT_STREQ(found.ranks[0].gpu, "0000:11:00.0");
}

TEST_F(Stall, EndsWhenTheRankGoesOn)
{
    start(job_of(MODEL_DATA, 4));
    model_job_set_fault(job, 2, MODEL_STOPPED);
    ASSERT_EQ(alarm_within(10).cause, "stopped");
    model_job_set_fault(job, 2, MODEL_SOUND);
    pass(3 * SECOND_NS);
    EXPECT_EQ(finding(), Finding{});
    EXPECT_TRUE(stays_ok(30));
}

TEST_F(Stall, NamesAGpuThatNeverBeginsWhatWasLaunched)
{
    start(job_of(MODEL_DATA, 4));
    model_job_set_fault(job, 2, MODEL_GPU_STUCK);
    EXPECT_EQ(alarm_within(10), (Finding{"gpu_stuck", {2}}));
}

TEST_F(Stall, NamesANicThatMovesNothing)
{
    start(job_of(MODEL_DATA, 4));
    model_job_slow_nic(job, 2, 0, INFINITY);
    EXPECT_EQ(alarm_within(10), (Finding{"dead_nic", {2}}));
    EXPECT_THAT(connections(), ElementsAre("1>2", "2>3"));
}

TEST_F(Stall, TellsWhichOfTwoHostsHasTheDeadNicOnlyByItsPort)
{
    for (const bool is_port_down : {false, true}) {
        model_spec spec = job_of(MODEL_PIPELINE, 2, 2);

        spec.publishes_events = true;
        start(spec);
        model_job_slow_nic(job, 1, 1, INFINITY);
        model_cluster_set_ports(cluster, 1, 2, is_port_down ? 2 : 0);
        EXPECT_EQ(alarm_within(10),
                  (is_port_down ? Finding{"dead_nic", {3}} : Finding{"dead_link"}));
        EXPECT_THAT(connections(), testing::Each(testing::AnyOf("1>3", "3>1")));
    }
}

TEST_F(Stall, NamesAConnectionThatMovesNothingAndNeitherOfItsRanks)
{
    start(job_of(MODEL_DATA, 4));
    model_job_slow_path(job, 1, 2, INFINITY);
    EXPECT_EQ(alarm_within(10), Finding{"dead_link"});
    EXPECT_THAT(connections(), ElementsAre("1>2"));
}

TEST_F(Stall, IsFoundAmongSmallCollectives)
{
    model_spec spec = job_of(MODEL_DATA, 4);

    spec.network_share = 0;
    start(spec);
    model_job_set_fault(job, 2, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {2}}));
}

TEST_F(Stall, IsFoundWhereGraphsHideTheLaunches)
{
    model_spec spec = job_of(MODEL_DATA, 4);

    spec.is_graphed = true;
    start(spec);
    ASSERT_EQ(model_job_page(job, 2)->slots[0].progress.launch_count, 0u);
    model_job_set_fault(job, 2, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {2}}));
}

TEST_F(Stall, OfTwoRanksThatDifferBlamesTheOneThatBrokeTheHabit)
{
    for (const uint32_t rank : {0, 1}) {
        start(job_of(MODEL_SHARDED, 2));
        model_job_set_fault(job, rank, MODEL_MISMATCHES);
        EXPECT_EQ(alarm_within(10), (Finding{"mismatch", {rank}}));
    }
}

TEST_F(Stall, OfTwoRanksThatDifferFromTheStartBlamesBoth)
{
    const model_spec spec = job_of(MODEL_DATA, 2);

    start_cluster(2);
    job = model_cluster_start(cluster, &spec, 0);
    model_job_set_fault(job, 1, MODEL_MISMATCHES);
    pass(10 * SECOND_NS);
    EXPECT_EQ(finding(), (Finding{"mismatch", {0, 1}}));
}

TEST_F(Stall, NeverAccusesARankThatHasNoPlugin)
{
    start_cluster(4);
    model_cluster_set_agent(cluster, 2, MODEL_AGENT_SEES_NO_PLUGIN);
    start_job(job_of(MODEL_DATA, 4));
    EXPECT_EQ(finding(), Finding{});
    model_job_set_fault(job, 2, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), Finding{"unexplained"});
    EXPECT_EQ(health().unknown_ranks, 1u);
}

TEST_F(Stall, AccusesNobodyForAPipelinesRanksThatHaveNoPlugin)
{
    for (uint32_t host = 0; host < 4; host++) {
        start_cluster(4);
        model_cluster_set_agent(cluster, host, MODEL_AGENT_SEES_NO_PLUGIN);
        start_job(job_of(MODEL_PIPELINE, 4, 2));
        model_job_set_fault(job, 2 * host + 1, MODEL_HANGS);
        EXPECT_EQ(alarm_within(10), Finding{"unexplained"}) << host;
    }
}

TEST_F(Stall, NeverAccusesARankWhoseAgentIsSilent)
{
    start(job_of(MODEL_DATA, 4));
    model_cluster_set_agent(cluster, 2, MODEL_AGENT_SILENT);
    EXPECT_TRUE(stays_ok(20));
    EXPECT_EQ(health().unknown_ranks, 1u);
    model_job_set_fault(job, 2, MODEL_STOPPED);
    EXPECT_EQ(alarm_within(10), Finding{"unexplained"});
    EXPECT_THAT(health().text, HasSubstr("the agent of h2 is silent"));
}

TEST_F(Stall, StillNamesAKnownRankBesideAnUnknownOne)
{
    start(job_of(MODEL_DATA, 4));
    model_cluster_set_agent(cluster, 3, MODEL_AGENT_SILENT);
    model_job_set_fault(job, 1, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {1}}));
}

TEST_F(Stall, IsNoneWhereTheWholeJobIsSuspended)
{
    start(job_of(MODEL_PIPELINE, 4, 2));
    for (uint32_t rank = 0; rank < 8; rank++) {
        model_job_set_fault(job, rank, MODEL_STOPPED);
        pass(100 * MILLISECOND_NS);
    }
    EXPECT_TRUE(stays_ok(60));
    EXPECT_EQ(finding(), Finding{"idle"});
    EXPECT_THAT(health().text, HasSubstr("all ranks are stopped"));
}

TEST_F(Stall, IsNoneWhileAllRanksPauseOrWrite)
{
    for (const model_break kind : {MODEL_PAUSE, MODEL_CHECKPOINT}) {
        start(job_of(MODEL_DATA, 4));
        model_job_take_break(job, kind, 90 * SECOND_NS);
        EXPECT_TRUE(stays_ok(30));
        EXPECT_EQ(finding(), Finding{"idle"});
        EXPECT_TRUE(stays_ok(70));
        EXPECT_EQ(finding(), Finding{});
    }
}

// With one NIC, a host's first rank has posted receives, and its last has nothing to show.
TEST_F(Stall, IsNoneWhileAllGpusComputeBeforeWhatIsLaunched)
{
    model_spec spec = job_of(MODEL_DATA, 2, 2);

    spec.nics = 1;
    spec.runs_ahead = true;
    start(spec);
    for (uint32_t rank = 0; rank < 4; rank++)
        model_job_slow_gpu(job, rank, 100);
    EXPECT_TRUE(stays_ok(16));
    EXPECT_EQ(finding(), Finding{"idle"});
}

TEST_F(Stall, KeepsItsBlameWhenAWatchdogKillsTheVictims)
{
    start(job_of(MODEL_DATA, 4));
    model_job_set_fault(job, 2, MODEL_HANGS);
    ASSERT_EQ(alarm_within(10), (Finding{"not_launched", {2}}));
    for (const uint32_t victim : {3, 0, 1}) {
        pass(2 * SECOND_NS);
        model_job_set_fault(job, victim, MODEL_KILLED);
        pass(6 * SECOND_NS);
        EXPECT_EQ(finding(), (Finding{"not_launched", {2}})) << victim;
    }
}

// The plugin looks for a new agent only as it launches or sends, whereas the model always finds it.
TEST_F(Stall, IsFoundAgainWhereItsRanksFindANewAgent)
{
    for (const uint32_t host : {1, 2}) {
        start(job_of(MODEL_DATA, 4));
        model_job_set_fault(job, 2, MODEL_HANGS);
        ASSERT_EQ(alarm_within(10), (Finding{"not_launched", {2}}));
        model_cluster_restart_agent(cluster, host);
        pass(10 * SECOND_NS);
        EXPECT_EQ(finding(), (Finding{"not_launched", {2}})) << host;
    }
}

TEST_F(Stall, IsFoundAgainByANewScheduler)
{
    for (const auto &[fault, cause] :
         {std::pair(MODEL_HANGS, "not_launched"), std::pair(MODEL_STOPPED, "stopped")}) {
        start(job_of(MODEL_DATA, 4));
        model_job_set_fault(job, 2, fault);
        pass(30 * SECOND_NS);
        model_cluster_restart_scheduler(cluster);
        pass(5 * SECOND_NS);
        EXPECT_EQ(finding(), (Finding{cause, {2}}));
        EXPECT_NEAR(health().since_s, 35, 2);
    }
}

TEST_F(Stall, IsOverWhenAnElasticJobStartsAgainUnderItsName)
{
    model_spec spec = job_of(MODEL_DATA, 4);

    start(spec);
    model_job_set_fault(job, 2, MODEL_KILLED);
    ASSERT_EQ(alarm_within(10), (Finding{"gone", {2}}));
    for (const uint32_t rank : {0, 1, 3})
        model_job_set_fault(job, rank, MODEL_KILLED);
    spec.hosts = 3;
    spec.seed++;
    start_job(spec);
    EXPECT_EQ(finding(), Finding{});
    EXPECT_EQ(health().unknown_ranks, 0u);
    model_job_set_fault(job, 1, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {1}}));
    EXPECT_EQ(health().ranks[0].pid, MODEL_FIRST_PID + 4u + 1u);
}

using Patience = Health;

TEST_F(Patience, LetsRank0WriteACheckpointAlone)
{
    start(job_of(MODEL_PIPELINE, 4, 2));
    model_job_take_break(job, MODEL_RANK_0_CHECKPOINT, 90 * SECOND_NS);
    EXPECT_TRUE(stays_ok(110));
    EXPECT_EQ(finding(), Finding{});
}

TEST_F(Patience, RunsOutForRank0Too)
{
    start(job_of(MODEL_DATA, 4));
    model_job_set_fault(job, 0, MODEL_HANGS);
    EXPECT_TRUE(stays_ok(100));
    EXPECT_EQ(alarm_within(30), (Finding{"not_launched", {0}}));
}

TEST_F(Patience, LetsOthersWriteBesideRank0)
{
    start(job_of(MODEL_DATA, 4));
    for (const uint32_t rank : {0, 2})
        model_job_set_fault(job, rank, MODEL_HANGS);
    EXPECT_TRUE(stays_ok(100));
}

TEST_F(Patience, LearnsShortStallsThatEndByThemselvesWhoeverCausesThem)
{
    start(job_of(MODEL_DATA, 4));
    for (const uint32_t rank : {1, 2, 3}) {
        model_job_set_fault(job, rank, MODEL_HANGS);
        EXPECT_EQ(bool(stays_ok(9)), rank == 3);
        model_job_set_fault(job, rank, MODEL_SOUND);
        pass(kWarmUpNs);
    }
}

TEST_F(Patience, LearnsNoWaitFromLongStalls)
{
    start(job_of(MODEL_DATA, 4));
    for (const uint32_t rank : {1, 2, 3}) {
        model_job_set_fault(job, rank, MODEL_HANGS);
        EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {rank}}));
        pass(30 * SECOND_NS);
        model_job_set_fault(job, rank, MODEL_SOUND);
        pass(kWarmUpNs);
    }
}

TEST_F(Patience, GrowsForARankThatHasComeBackBeforeAndForNoOther)
{
    start(job_of(MODEL_DATA, 4));
    for (const bool is_learned : {false, true}) {
        model_job_set_fault(job, 2, MODEL_HANGS);
        EXPECT_EQ(bool(stays_ok(15)), is_learned);
        pass(5 * SECOND_NS);
        model_job_set_fault(job, 2, MODEL_SOUND);
        pass(kWarmUpNs);
    }
    model_job_set_fault(job, 1, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {1}}));
}

TEST_F(Patience, LetsAPipelinesStagesCompileInTurn)
{
    model_spec spec = job_of(MODEL_PIPELINE, 4);

    spec.iteration_ns = 12 * SECOND_NS;
    spec.compile_ns = 100 * SECOND_NS;
    start(spec);
    EXPECT_TRUE(stays_ok(400));
    EXPECT_GT(model_job_steps(job), 3u);
}

// One replica's pipeline may run a whole iteration before the other has woken.
TEST_F(Patience, LastsUntilAllRanksAreOutOfALongPause)
{
    model_spec spec = job_of(MODEL_PIPELINE, 4);

    spec.iteration_ns = 4 * SECOND_NS;
    start(spec);
    pass(60 * SECOND_NS);
    for (uint32_t rank = 0; rank < 4; rank++)
        model_job_set_fault(job, rank, MODEL_HANGS);
    pass(180 * SECOND_NS);
    for (const uint32_t rank : {0, 2})
        model_job_set_fault(job, rank, MODEL_SOUND);
    EXPECT_TRUE(stays_ok(20));
}

TEST_F(Patience, LearnsNothingFromTheWaitsOfAStartUp)
{
    model_spec spec = job_of(MODEL_PIPELINE, 4);

    spec.compile_ns = 60 * SECOND_NS;
    start(spec);
    ASSERT_TRUE(stays_ok(240));
    model_job_set_fault(job, 1, MODEL_HANGS);
    EXPECT_EQ(alarm_within(10), (Finding{"not_launched", {1}}));
}

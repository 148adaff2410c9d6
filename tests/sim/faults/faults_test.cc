// The short form of the fault runs, and the proof that each of their checks can fail.
#include "tests/support/support.h"

#include <msgpack.h>
#include <zmq.h>

extern "C" {
#include "tests/sim/faults/fault_run.h"
}

TEST(Faults, BreakNoInvariantAndEachIsMendedInTime)
{
    fault_totals totals = {};
    struct error error;

    for (uint64_t seed = 1; seed <= 10; seed++) {
        const struct fault_run run = {.seed = seed, .fault_count = 20, .is_checked = seed % 3 == 0};

        EXPECT_TRUE(fault_run(&run, &totals, &error))
            << error.text << "\nTo see it again: scripts/test-faults " << seed;
    }
    EXPECT_THAT(totals.counts, testing::Each(testing::Gt(0U)));
    EXPECT_GT(totals.stale_orders, 100U);
}

TEST(Faults, ShowEachDefectThatTheyAreThereToFind)
{
    const std::pair<defect, const char *> cases[] = {
        {DEFECT_OBEYS_STALE_ORDERS, "obeyed a stale order"},
        {DEFECT_STRETCHES_LEASES, "past its lease"},
        {DEFECT_STARVES_A_JOB, "makes no progress"},
        {DEFECT_NEVER_RECOVERS, "coordination is not back"},
    };

    for (const auto &[defect, breach] : cases) {
        const struct fault_run run = {.seed = 1, .fault_count = 50, .defect = defect};
        fault_totals totals = {};
        struct error error = {};

        EXPECT_FALSE(fault_run(&run, &totals, &error));
        EXPECT_THAT(error.text,
                    testing::AllOf(testing::StartsWith("seed 1: "), testing::HasSubstr(breach)));
    }
}

static uint64_t count_returns(int stall_count)
{
    const fault flapping = {.kind = FAULT_FLAP_SCHEDULER,
                            .begin_ns = 5 * SECOND_NS,
                            .end_ns = 5 * SECOND_NS + stall_count * 3 * SECOND_NS,
                            .schedulers = 1,
                            .span_ns = 3 * SECOND_NS / 2};
    const struct fault_run run = {.seed = 1, .fault_count = 1, .only = &flapping};
    fault_totals totals = {};
    struct error error;

    EXPECT_TRUE(fault_run(&run, &totals, &error)) << error.text;
    return totals.returns;
}

TEST(Failover, ASchedulerThatStallsOnAndOffDrawsAgentsBackOnlyOnce)
{
    const uint64_t after_one_stall = count_returns(1);

    EXPECT_GT(after_one_stall, 0U);
    EXPECT_EQ(count_returns(8), after_one_stall);
}

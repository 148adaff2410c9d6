// Runs of `tactus stage` that overlap.
#include "tests/cli/staging/stage.h"

TEST_F(Stage, SaysThatItWasStopped)
{
    fill({{"large", large}});
    // The second run waits for the first one's file, and warns once it is under way.
    stage_meddling_once([&] {
        Process second({kTactus, "stage", source, copy, "--peer", "storage"},
                       {"TACTUS_AGENT=" + scratch.path("no agent"), "TACTUS_SCHEDULER"});

        EXPECT_TRUE(eventually([&] { return !second.err().empty(); }));
        second.signal(SIGTERM);
        const Outcome outcome = second.wait();

        EXPECT_EQ(outcome.status, 128 + SIGTERM);
        EXPECT_THAT(outcome.err, HasSubstr("stopped before all was copied"));
    });
    EXPECT_TRUE(tree(copy) == tree(source));
}

TEST_F(Stage, TwoRunsAtOnceShareTheWork)
{
    std::optional<Process> second;

    fill({{"large", large}});
    stage_meddling_once([&] {
        second.emplace(Words{kTactus, "stage", source, copy, "--peer", "storage"},
                       Words{"TACTUS_AGENT=" + scratch.path("no agent"), "TACTUS_SCHEDULER"});
        EXPECT_TRUE(eventually([&] { return !second->err().empty(); }));
    });
    EXPECT_THAT(second->wait().out, HasSubstr("1 up to date; 0 not copied"));
    EXPECT_TRUE(tree(copy) == tree(source));
}

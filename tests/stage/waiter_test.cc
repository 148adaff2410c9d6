// Runs of `tactus stage` that overlap.
#include "tests/stage/stage.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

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

TEST_F(Stage, TwoRunsAtOnceShareTheWorkAndSayWhoIsWaitedFor)
{
    std::optional<Process> second;

    fill({{"large", large}});
    stage_meddling_once([&] {
        second.emplace(Words{kTactus, "stage", source, copy, "--peer", "storage"},
                       Words{"TACTUS_AGENT=" + scratch.path("no agent"), "TACTUS_SCHEDULER"});
        EXPECT_TRUE(eventually([&] { return second->err().find("waiting") != std::string::npos; }));
        EXPECT_THAT(second->err(), HasSubstr(copy + "/large is being copied by process " +
                                             std::to_string(getpid()) + ", which is running"));
    });
    EXPECT_THAT(second->wait().out, HasSubstr("1 up to date; 0 not copied"));
    EXPECT_TRUE(tree(copy) == tree(source));
}

class StageBehindAStoppedRun : public Stage
{
protected:
    // The other run stops once it has read and written all of the file, but has not named it.
    void SetUp() override
    {
        fill({{"file", "old text"}});
        int status;

        other = fork();
        if (other == 0) {
            int calls = 0;

            // The calls follow the read, the write, and the read that checks the source.
            stage_here([&](uint64_t) {
                if (++calls == 3)
                    raise(SIGSTOP);
            });
            _exit(int(faults.size()));
        }
        ASSERT_EQ(waitpid(other, &status, WUNTRACED), other);
        ASSERT_TRUE(WIFSTOPPED(status));
    }

    void TearDown() override
    {
        if (other > 0)
            end_other(SIGKILL);
    }

    int end_other(int signal)
    {
        int status = -1;

        kill(other, signal);
        waitpid(std::exchange(other, 0), &status, 0);
        return WEXITSTATUS(status);
    }

    pid_t other = 0;
};

TEST_F(StageBehindAStoppedRun, NamesItAndCopiesWithoutItAndLetsItFinish)
{
    const Outcome outcome = stage({"--quiet"});

    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr(copy + "/file is being copied by process " +
                                       std::to_string(other) + ", which is stopped"));
    EXPECT_EQ(read_file(copy + "/file"), "old text");
    EXPECT_EQ(end_other(SIGCONT), 0);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(StageBehindAStoppedRun, KeepsItsNewerCopyWhenTheOtherGoesOn)
{
    fill({{"file", "newer text"}});
    EXPECT_EQ(stage().status, 0);
    EXPECT_EQ(end_other(SIGCONT), 1);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(StageBehindAStoppedRun, RemovesWhatItLeftOnceItIsKilled)
{
    EXPECT_EQ(stage().status, 0);
    end_other(SIGKILL);
    EXPECT_THAT(stage().out, HasSubstr("1 up to date"));
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(Stage, PassesARunThatWritesNothing)
{
    fill({{"large", large}});
    stage_until_killed();
    const int held = open(leftover(".part").c_str(), O_RDWR | O_CLOEXEC);

    ASSERT_EQ(flock(held, LOCK_EX), 0);
    patience_ns = 0;
    EXPECT_EQ(stage_here([](uint64_t) {}).copied_files, 1u);
    EXPECT_THAT(holders, ElementsAre(testing::Pair(getpid(), HOLDER_STALLED)));
    EXPECT_TRUE(read_file(copy + "/large") == large);
    close(held);
}

TEST_F(Stage, RemovesWhatARunLeftThatWasKilledAfterPassingAnother)
{
    patience_ns = 0;
    for (const bool is_current : {false, true}) {
        fill({{"large", large + (is_current ? "more" : "")}});
        stage_until_killed();
        const std::string stuck = leftover(".part");
        const int held = open(stuck.c_str(), O_RDWR | O_CLOEXEC);

        ASSERT_EQ(flock(held, LOCK_EX), 0);
        std::filesystem::remove(leftover(".note"));
        stage_until_killed();
        close(held);
        ASSERT_NE(leftover(".note"), "");
        if (is_current) {
            std::filesystem::remove(stuck);
            ASSERT_EQ(run({"cp", "-p", source + "/large", copy}).status, 0);
        }
        EXPECT_EQ(stage_here([](uint64_t) {}).current_files, is_current ? 1u : 0u);
        EXPECT_TRUE(tree(copy) == tree(source));
    }
}

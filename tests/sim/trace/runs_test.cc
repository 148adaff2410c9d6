// Which files of a folder and its subfolders are one run of one job.
#include "tests/sim/trace/made_up.h"

using testing::Not;

// Its two halves differ, so that neither can stand for the other.
static MadeUpJob halves(int ranks, long bytes)
{
    MadeUpJob job(ranks, 1);

    job.allreduce(job.communicator(strided(0, 1, ranks / 2)), bytes);
    job.allreduce(job.communicator(strided(ranks / 2, 1, ranks / 2)), 8 * bytes);
    return job;
}

// As a longer run would write it, on other hosts and with other ids.
static std::string other_log(const MadeUpJob &job, int rank)
{
    return replace_all(replace_all("\n" + job.log(rank, 9), "commId 0x", "commId 0xf"), "\nn",
                       "\nm");
}

TEST(Runs, RanksInSubfoldersAreReadButNotThoseOfAnotherRun)
{
    const MadeUpJob job = halves(4, 1000000);
    const MadeUpJob old = halves(4, 3000000);
    const MadeUpJob wide = halves(8, 3000000);

    for (const bool is_log : {false, true}) {
        const auto own = [&](int rank) { return is_log ? job.log(rank) : job.profile(rank); };
        const auto other = [&](const MadeUpJob &run, int rank) {
            return is_log ? other_log(run, rank) : run.profile(rank);
        };
        const Files files = {
            {"r0", own(0)}, {"r1", own(1)}, {"node1/r2", own(2)}, {"node1/gpu1/r3", own(3)}};

        expect_sent(LoadedScenario(files), job.sent);
        EXPECT_THAT(LoadedScenario(files).notes(), Not(HasSubstr("skipped")));
        for (Files more : {Files{{"before/a/r0", other(old, 0)}, {"before/b/r2", other(old, 2)}},
                           Files{{"before/r5", other(wide, 5)}}}) {
            more.insert(files.begin(), files.end());
            expect_sent(LoadedScenario(more), job.sent);
            EXPECT_THAT(LoadedScenario(more).notes(),
                        testing::ContainsRegex("before[a-z/0-9]*: skipped, since it .* another"));
        }
    }
}

TEST(Runs, ASubfolderOfLogsWithoutIdsAddsNoRanksToAWholeJob)
{
    MadeUpJob job(2, 1);

    job.allreduce(0, 1000000);

    const auto without_ids = [](const std::string &log) { return replace_all(log, "commId", "x"); };
    const LoadedScenario loaded(
        Files{{"out", without_ids(job.log(0) + job.log(1))},
              {"old/out", without_ids(other_log(job, 0) + other_log(job, 1))}});

    expect_sent(loaded, job.sent);
    EXPECT_THAT(loaded.notes(), HasSubstr("old/out: skipped"));
}

TEST(Runs, PartsOfUnrelatedJobsAreNotMerged)
{
    const MadeUpJob job = halves(4, 1000000);

    for (const int ranks : {4, 16}) {
        const LoadedScenario loaded(Files{{"a/out", job.log(0, 9) + job.log(2, 9)},
                                          {"b/out", other_log(halves(ranks, 3000000), 1)}});

        expect_sent(loaded, job.sent);
        EXPECT_THAT(loaded.notes(), HasSubstr("b/out: skipped, since it is of another run or job"));
    }
}

TEST(Runs, ARankThatOnlyReceivesInAnAlltoallIsRead)
{
    const int rows[4][4] = {{0, 100, 0, 0}, {0, 0, 0, 300}, {50, 0, 0, 50}, {0, 0, 0, 0}};
    Files files;

    for (int rank = 0; rank < 4; rank++) {
        const int *own = rows[rank];
        std::ostringstream out;

        out << R"({"distributedInfo": {"world_size": 4, "rank": )" << rank
            << R"(}, "traceEvents": [{"name": "record_param_comms", "ts": 1, "dur": 1, "args": {)"
            << R"("Collective name": "all_to_allv", "dtype": "Byte", "Group size": 4, )"
            << R"("In msg nelems": )" << std::accumulate(own, own + 4, 0) * 1000000
            << R"(, "In split size": "[)" << own[0] << ", " << own[1] << ", " << own[2] << ", "
            << own[3] << R"(]"}}]})";
        files["r" + std::to_string(rank)] = out.str();
    }
    expect_sent(LoadedScenario(files),
                {{{0, 1}, 100e6}, {{1, 3}, 300e6}, {{2, 0}, 50e6}, {{2, 3}, 50e6}});
}

// Jobs whose ranks differ, files that hold only some of them, and the forms that folders take.
#include "tests/sim/trace/made_up.h"

#include <filesystem>
#include <sys/stat.h>

static double simulated_iteration_s(const Files &files, std::vector<std::string> flags = {})
{
    const Scratch scratch;

    for (const auto &[name, text] : files)
        scratch.write(name, text);
    flags.insert(flags.begin(), {kTactus, "sim", scratch.path(), "--policy", "fair", "--json"});
    return Json(run(flags).out)["runs"][0]["jobs"][0]["iteration_s"].number();
}

// Stages of two sizes, and sets of different shapes that leave one host at once.
TEST(UnlikeSets, KeepTheIterationThatWasMeasuredOrGiven)
{
    for (const Ranks &second : {Ranks{4, 5, 6, 7}, Ranks{3, 4, 5, 6, 7}}) {
        MadeUpJob job(8, 2);

        job.allreduce(job.communicator(strided(0, 1, second[0])), 20000000);
        job.allreduce(job.communicator(second), 100000000);
        job.allreduce(0, 1000000);

        const Files profiles = files_of(job, [&](int rank) { return job.profile(rank); });
        const Files logs = files_of(job, [&](int rank) { return job.log(rank); });

        expect_sent(LoadedScenario(profiles), job.sent);
        EXPECT_NEAR(simulated_iteration_s(profiles), 0.004, 1e-5);
        EXPECT_NEAR(simulated_iteration_s(logs, {"--iteration", "10ms"}), 0.01, 1e-5);
    }
}

TEST(UnlikeSets, RunSideBySide)
{
    MadeUpJob job(5, 1);

    job.allreduce(job.communicator({0, 1}), 2000000);
    job.allreduce(job.communicator({2, 3, 4}), 3000000);
    job.allreduce(0, 1000000);
    EXPECT_THAT(LoadedScenario(files_of(job, [&](int rank) { return job.log(rank); })).steps(),
                HasSubstr("async: c1} {allreduce: 3MB, group: group2} {wait: c1}"));
}

TEST(OneRank, AnInterleavedPipelineGoesRoundLessOftenThanItGoesOn)
{
    MadeUpJob job(4, 1);

    for (int hop = 0; hop < 7; hop++)
        job.batch(0, {{hop % 4, (hop + 1) % 4, 3000000}});
    for (int hop = 7; hop > 0; hop--)
        job.batch(0, {{hop % 4, (hop - 1) % 4, 2000000}});
    for (const int rank : {0, 3}) {
        expect_sent(LoadedScenario(job.profile(rank)), job.sent);
        expect_sent(LoadedScenario(job.log(rank)), job.sent);
    }
}

TEST(OneRank, ABatchThatPassesOnWhatItReceivesIsARing)
{
    for (const int step : {1, 2, 7}) {
        MadeUpJob job(8, 1);
        std::vector<MadeUpJob::Send> sends;

        for (int from = 0; from < 8; from++)
            sends.push_back({from, (from + step) % 8, 1000000});
        job.batch(0, sends);
        expect_sent(LoadedScenario(job.log(4)), job.sent);
        EXPECT_THAT(LoadedScenario(job.profile(3)).notes(), HasSubstr("make a ring"));
    }
}

TEST(OneRank, OnlyTheRootOfEachSetScattersAndGathers)
{
    MadeUpJob job(8, 1);

    for (const int first : {0, 4}) {
        const size_t id = job.communicator(strided(first, 1, 4));

        job.batch(id, {{0, 1, 1000000}, {2, 1, 1000000}, {3, 1, 1000000}});
        job.batch(id, {{1, 0, 3000000}, {1, 2, 3000000}, {1, 3, 3000000}});
    }
    expect_sent(LoadedScenario(job.profile(1)), job.sent);
}

TEST(SomeRanks, OneOfEachStageGivesTheBackwardSendsOfAll)
{
    MadeUpJob job(6, 1);

    for (const int first : {0, 1}) {
        const size_t id = job.communicator(strided(first, 2, 3));

        for (const MadeUpJob::Send &send :
             {MadeUpJob::Send{0, 1, 3000000}, {1, 2, 3000000}, {2, 1, 2000000}, {1, 0, 2000000}})
            job.batch(id, {send});
    }
    expect_sent(
        LoadedScenario(Files{{"a", job.profile(0)}, {"b", job.profile(2)}, {"c", job.profile(4)}}),
        job.sent);
}

TEST(OneRank, GroupsThatMultiplyToTheJobAreItsDimensions)
{
    MadeUpJob job(6, 1);

    for (const int first : {0, 1}) {
        const size_t id = job.communicator(strided(first, 2, 3));

        job.batch(id, {{0, 1, 3000000}});
        job.batch(id, {{1, 2, 3000000}});
    }
    for (const int first : {0, 2, 4})
        job.allreduce(job.communicator({first, first + 1}), 8000000);
    expect_sent(LoadedScenario(job.log(0)), job.sent);
}

TEST(Folder, IsSearchedThreeLevelsDown)
{
    MadeUpJob job(2, 1);

    job.allreduce(0, 1000000);

    const LoadedScenario loaded(Files{{"notes.txt", "Dear all,\n"},
                                      {"run/attempt_0/0/stdout.log", job.log(0)},
                                      {"run/attempt_0/1/stdout.log", job.log(1)},
                                      {"run/attempt_0/1/old/stdout.log", job.log(1)}});

    expect_sent(loaded, job.sent);
    EXPECT_THAT(loaded.notes(), HasSubstr("read 2 ranks from 2 files"));
    EXPECT_THAT(loaded.notes(), HasSubstr("old: skipped, since it is a folder"));
}

TEST(Folder, OneThatCannotBeListedIsSkipped)
{
    const Scratch scratch;
    MadeUpJob job(2, 1);

    job.allreduce(0, 1000000);
    std::filesystem::create_directory(scratch.path("run"));
    scratch.write("run/out", job.log(0) + job.log(1));
    ASSERT_EQ(mkdir(scratch.path("lost+found").c_str(), 0), 0);

    std::vector<std::string> words = {kTactus, "inspect", scratch.path()};

    if (geteuid() == 0)
        words.insert(words.begin(), {"setpriv", "--inh-caps=-all",
                                     "--bounding-set=-dac_override,-dac_read_search"});

    const auto outcome = run(words);

    rmdir(scratch.path("lost+found").c_str());
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("lost+found: skipped, since it cannot be read"));
}

TEST(Folder, ALogThatIsThereTwiceAddsNoRanks)
{
    MadeUpJob job(4, 2);

    job.allreduce(0, 1000000);
    for (const std::string &copy :
         {job.log(0), job.log(0) + job.log(1) + job.log(2) + job.log(3)}) {
        Files files = files_of(job, [&](int rank) { return job.log(rank); });

        files["slurm.out"] = copy;
        expect_sent(LoadedScenario(files), job.sent);
        EXPECT_THAT(LoadedScenario(files).notes(), HasSubstr("copies of ranks"));
    }
}

// Whole jobs: what the files of all their ranks, or of some, come to.
#include "tests/sim/trace/made_up.h"

#include <random>

using testing::Not;

struct Layout {
    int tensor;
    int data;
    int stages;
    bool has_pair_communicators; // for a pipeline's sends, as PyTorch makes them outside a batch
};

static void add_pipeline(MadeUpJob &job, const Layout &layout, int first)
{
    const Ranks ranks = strided(first, layout.tensor * layout.data, layout.stages);
    const size_t whole = job.communicator(ranks);

    for (int stage = 0; stage + 1 < layout.stages; stage++) {
        const bool is_pair = layout.has_pair_communicators;
        const size_t id = is_pair ? job.communicator({ranks[stage], ranks[stage + 1]}) : whole;
        const int place = is_pair ? 0 : stage;

        for (int microbatch = 0; microbatch < 2; microbatch++) {
            job.batch(id, {{place, place + 1, 3000000 + 1000000 * stage}});
            job.batch(id, {{place + 1, place, 2000000}});
        }
    }
    if (layout.stages > 2)
        job.allreduce(job.communicator({ranks.front(), ranks.back()}), 9000000);
}

// Experts' uneven exchange, or a ring of context parallelism, and then the stage's own gradients.
static void add_data_parallel(MadeUpJob &job, const Layout &layout, int first, bool has_experts,
                              std::mt19937 &random)
{
    const size_t id = job.communicator(strided(first, layout.tensor, layout.data));
    const int stage = first / (layout.tensor * layout.data);
    std::vector<MadeUpJob::Send> sends;

    for (int from = 0; from < layout.data; from++) {
        for (int to = 0; to < layout.data; to++) {
            if (has_experts && (to == from || to == (from + 1) % layout.data || random() % 4 > 0))
                sends.push_back({from, to, 1000000 + (long)(random() % 1000000)});
            else if (!has_experts && to == (from + 1) % layout.data)
                sends.push_back({from, to, 5000000});
        }
    }
    job.batch(id, sends);
    job.allreduce(id, 40000000 + 8000000 * stage);
}

static MadeUpJob random_job(unsigned seed)
{
    std::mt19937 random(seed);
    const Layout layout = {1 << random() % 2, 2 << random() % 2, 1 + (int)(random() % 4),
                           random() % 2 == 0};
    const int stage_ranks = layout.tensor * layout.data;
    const bool has_experts = random() % 2;
    MadeUpJob job(stage_ranks * layout.stages, stage_ranks > 2 ? 1 << random() % 2 : 1);

    job.logs_world = random() % 2;
    for (int first = 0; layout.tensor > 1 && first < job.ranks(); first += layout.tensor)
        job.allreduce(job.communicator(strided(first, 1, layout.tensor)), 7000000);
    for (int first = 0; first < stage_ranks; first++)
        add_pipeline(job, layout, first);
    for (int first = 0; first < job.ranks(); first++) {
        if (first % stage_ranks < layout.tensor)
            add_data_parallel(job, layout, first, has_experts, random);
    }
    return job;
}

TEST(AllRanks, EveryByteBetweenHostsIsKeptInEveryFormat)
{
    for (unsigned seed = 0; seed < 12; seed++) {
        const MadeUpJob job = random_job(seed);
        const Files logs = files_of(job, [&](int rank) { return job.log(rank); });
        const LoadedScenario profiled(files_of(job, [&](int rank) { return job.profile(rank); }));
        std::string one_log;

        SCOPED_TRACE("seed " + std::to_string(seed));
        for (const auto &[name, text] : logs)
            one_log += text;
        expect_sent(LoadedScenario(logs), job.sent);
        expect_sent(LoadedScenario(one_log), job.sent);
        expect_sent(profiled, job.sent);
        expect_sent(LoadedScenario(profiled.yaml()), job.sent);
        for (const bool is_verbose : {true, false})
            expect_sent(LoadedScenario(files_of(
                            job, [&](int rank) { return job.inspector(rank, is_verbose); })),
                        job.sent);
    }
}

static MadeUpJob pipeline_of_four()
{
    MadeUpJob job(4, 1);

    for (int stage = 0; stage < 3; stage++)
        job.batch(0, {{stage, stage + 1, 3000000}});
    for (int stage = 3; stage > 0; stage--)
        job.batch(0, {{stage, stage - 1, 2000000}});
    return job;
}

TEST(OneRank, AnyStageOfAPipelineGivesBothDirections)
{
    const MadeUpJob job = pipeline_of_four();

    for (int rank = 0; rank < 4; rank++) {
        const LoadedScenario loaded(job.profile(rank));

        SCOPED_TRACE(rank);
        expect_sent(loaded, job.sent);
        expect_sent(LoadedScenario(job.log(rank)), job.sent);
        EXPECT_THAT(loaded.yaml(), HasSubstr("{size: 4, stride: 1, order: reverse}"));
        EXPECT_THAT(loaded.notes(), HasSubstr("holds one rank"));
    }
}

TEST(OneRank, ARingKeepsItsLastHopOnAnyNumberOfRanks)
{
    MadeUpJob job(4, 1);

    job.batch(0, {{0, 1, 1000000}, {1, 2, 1000000}, {2, 3, 1000000}, {3, 0, 1000000}});
    expect_sent(LoadedScenario(job.log(0)), job.sent);
    expect_sent(LoadedScenario(job.profile(3)), job.sent);
    EXPECT_EQ(sent_by(LoadedScenario(job.log(0), {.ranks = 8})).at({7, 0}), 1e6);
    EXPECT_THAT(LoadedScenario(job.log(1)).notes(), HasSubstr("last hop"));
}

TEST(OneRank, TheTwoDirectionsOfABatchRunSideBySide)
{
    MadeUpJob job(2, 1);

    job.batch(0, {{0, 1, 1000000}, {1, 0, 1000000}});
    EXPECT_THAT(LoadedScenario(job.log(0)).steps(),
                HasSubstr("{sendrecv: 1MB, async: c1} {sendrecv: 1MB, group: back1} {wait: c1}"));
}

TEST(OneRank, UnevenlySpacedSetsAreRepeatedAcrossTheJob)
{
    MadeUpJob job(16, 8);

    for (const int first : {0, 2, 4, 6})
        job.allreduce(job.communicator({first, first + 1, first + 8, first + 9}), 4000000);
    expect_sent(LoadedScenario(job.profile(0)), job.sent);
    expect_sent(LoadedScenario(job.profile(11)), job.sent);
}

static MadeUpJob alltoall_without(const Ranks &skipped)
{
    MadeUpJob job(8, 1);
    std::vector<MadeUpJob::Send> sends;

    for (int from = 0; from < 8; from++) {
        for (int distance = 0; distance < 8; distance++) {
            if (std::count(skipped.begin(), skipped.end(), distance) == 0)
                sends.push_back({from, (from + distance) % 8, 1000000});
        }
    }
    job.batch(0, sends);
    return job;
}

TEST(OneRank, AnAllToAllMaySkipItselfOrOthers)
{
    const LoadedScenario dense(alltoall_without({0, 5}).log(0));
    const MadeUpJob sparse = alltoall_without({0, 3, 4, 5, 6});

    EXPECT_THAT(LoadedScenario(alltoall_without({0}).log(2)).steps(), HasSubstr("{alltoall: 8MB}"));
    EXPECT_THAT(LoadedScenario(alltoall_without({0}).profile(2)).steps(),
                HasSubstr("{alltoall: 8MB}"));
    EXPECT_NEAR(sent_by(dense).at({0, 5}), 6e6 / 7, 1);
    EXPECT_THAT(dense.notes(), HasSubstr("1 of its all-to-alls are uneven or skip peers"));
    expect_sent(LoadedScenario(sparse.log(0)), sparse.sent);
}

static std::vector<MadeUpJob::Send> from_each(const Ranks &senders, const Ranks &receivers)
{
    std::vector<MadeUpJob::Send> sends;

    for (const int from : senders) {
        for (const int to : receivers)
            sends.push_back({from, to, 1000000});
    }
    return sends;
}

TEST(AllRanks, ScattersAndGathersStayWithThoseWhoMakeThem)
{
    const Ranks all = strided(0, 1, 8);

    for (const auto &sends :
         {from_each({0}, all), from_each({1, 2, 5}, all), from_each(all, {3})}) {
        MadeUpJob job(8, 1);

        job.batch(0, sends);
        job.allreduce(0, 8000000);
        expect_sent(LoadedScenario(files_of(job, [&](int rank) { return job.log(rank); })),
                    job.sent);
        expect_sent(LoadedScenario(files_of(job, [&](int rank) { return job.profile(rank); })),
                    job.sent);
    }
}

TEST(OneRank, TheRootOfAGatherIsNotCopied)
{
    MadeUpJob job(8, 1);

    job.batch(0, from_each(strided(0, 1, 8), {3}));
    expect_sent(LoadedScenario(job.log(3)), job.sent);
}

TEST(AllRanks, AnUnevenAllToAllKeepsTheIterationThatIsGiven)
{
    MadeUpJob job(8, 4);
    std::vector<MadeUpJob::Send> sends = from_each(strided(0, 1, 8), strided(0, 1, 8));
    const Scratch scratch;

    sends[7].bytes = 2000000000;
    job.batch(0, sends);
    for (int rank = 0; rank < 8; rank++)
        scratch.write(std::to_string(rank), job.log(rank));

    const Json result(
        run({kTactus, "sim", scratch.path(), "--policy", "fair", "--iteration", "400ms", "--json"})
            .out);

    EXPECT_NEAR(result["runs"][0]["jobs"][0]["iteration_s"].number(), 0.4, 1e-5);
}

TEST(AllRanks, HostsAreThoseThatTheProfilerNames)
{
    MadeUpJob job(4, 2);

    job.allreduce(job.communicator({0, 1}), 9000000);
    job.allreduce(0, 1000000);
    for (const char *devices : {"[{}]", "[{}, {}, {}, {}, {}, {}, {}, {}]"})
        expect_sent(LoadedScenario(files_of(job,
                                            [&](int rank) {
                                                return replace_all(job.profile(rank), "[{}, {}]",
                                                                   devices);
                                            })),
                    job.sent);
}

// The first stage repeats with each iteration, and the last with each of its four microbatches.
TEST(AllRanks, StagesAgreeOnAnIterationWhereTheirLogsStopHalfway)
{
    MadeUpJob job(2, 1);
    Files files;

    job.batch(0, {{0, 1, 3000000}});
    for (int i = 0; i < 3; i++) {
        job.batch(0, {{0, 1, 3000000}});
        job.batch(0, {{1, 0, 2000000}});
    }
    job.batch(0, {{1, 0, 2000000}});

    MadeUpJob last(2, 1);

    last.batch(0, {{0, 1, 3000000}});
    last.batch(0, {{1, 0, 2000000}});
    files["0"] = job.log(0, 3);
    files["0"].resize(files["0"].rfind("n0:"));
    files["1"] = last.log(1, 11);
    expect_sent(LoadedScenario(files), job.sent);
}

TEST(SomeRanks, APipelinesOverlappingPairsKeepEveryHop)
{
    MadeUpJob job(8, 2);

    for (int rank = 0; rank < 6; rank++) {
        const size_t pair = job.communicator({rank, rank + 2});

        job.batch(pair, {{0, 1, 3000000}});
        job.batch(pair, {{1, 0, 2000000}});
    }
    for (const int first : {0, 2})
        expect_sent(LoadedScenario(job.log(first) + job.log(first + 1)), job.sent);
}

TEST(SomeRanks, EachStandsForThoseAfterIt)
{
    MadeUpJob job(8, 1);

    job.allreduce(job.communicator({0, 2}), 3000000);
    job.allreduce(job.communicator({1, 3}), 3000000);
    job.allreduce(job.communicator({4, 6}), 5000000);
    job.allreduce(job.communicator({5, 7}), 5000000);

    const LoadedScenario loaded(Files{{"a", job.profile(0)}, {"b", job.profile(4)}});

    expect_sent(loaded, job.sent);
    EXPECT_THAT(loaded.notes(), HasSubstr("holds 2 of 8 ranks"));
}

TEST(Folder, SkipsEachKindOfForeignFileWithANote)
{
    const MadeUpJob job = pipeline_of_four();
    const Files others = {{"config.json", R"({"lr": 0.1})"},
                          {"list.json", R"([{"loss": 1}])"},
                          {"metrics.jsonl", "{\"loss\": 1}\n{\"loss\": 2}\n"},
                          {"notes.txt", "Dear all,\n"},
                          {"stdout.log", job.log(0)},
                          {"timeline.json", R"({"traceEvents": [{"ts": 1, "dur": 1}]})"},
                          {"utf.txt", "\xef\xbb\xbf\xe9\n"},
                          {"weights.bin", "\x05\x08\xff\xff\xff\xff"}};
    Files files = files_of(job, [&](int rank) { return job.profile(rank); });

    files.insert(others.begin(), others.end());

    const LoadedScenario loaded(files);

    expect_sent(loaded, job.sent);
    EXPECT_THAT(loaded.notes(), Not(HasSubstr("assumed that the others")));
    for (const auto &[name, text] : others)
        EXPECT_THAT(loaded.notes(), HasSubstr(name + ": skipped, since"));
}

TEST(Folder, ARankThatIsCutOffIsNotSkipped)
{
    const MadeUpJob job = pipeline_of_four();

    for (const size_t length : {size_t{60}, size_t{400}})
        EXPECT_THAT(
            LoadedScenario(Files{{"a", job.profile(0)}, {"b", job.profile(1).substr(0, length)}})
                .error,
            testing::ContainsRegex("b:1: .*cut off"));
}

// Profiler traces whose steps differ, or that show traffic without saying enough of it.
#include "tests/sim/trace/made_up.h"

struct Kernel {
    std::string arguments;
    std::string name = "ncclDevKernel";
};

static Kernel sized(const std::string &name, long bytes, const std::string &more = "")
{
    return {R"("Collective name": ")" + name + R"(", "dtype": "Byte", "In msg nelems": )" +
            std::to_string(bytes) + more};
}

// A step computes for 10 ms, and then runs each kernel for 10 ms.
static std::string profile_of(const std::vector<std::vector<Kernel>> &steps,
                              const std::string &job = R"("world_size": 4)")
{
    std::ostringstream out;
    long now = 1000;

    out << R"({"distributedInfo": {)" << job << R"(}, "traceEvents": [{})";
    for (const std::vector<Kernel> &kernels : steps) {
        out << R"(,{"name": "ProfilerStep#1", "ts": )" << now << R"(, "dur": )"
            << 10000 * (kernels.size() + 1) << "}";
        now += 10000;
        for (const Kernel &kernel : kernels) {
            out << R"(,{"cat": "kernel", "name": ")" << kernel.name << R"(", "dur": 10000, "ts": )"
                << now << R"(, "args": {)" << kernel.arguments << "}}";
            now += 10000;
        }
    }
    return out.str() + "]}";
}

// Each letter is a step: a microbatch, one that also synchronises, or one with no collective.
static std::string accumulating(const std::string &letters, const Kernel &each)
{
    std::vector<std::vector<Kernel>> steps;

    for (const char letter : letters) {
        steps.emplace_back(letter == '-' ? 0 : 1, each);
        if (letter == 'S')
            steps.back().push_back(sized("allreduce", 60000000));
    }
    return profile_of(steps);
}

static double seconds_of(const std::string &text)
{
    const Scratch scratch;

    return Json(run({kTactus, "inspect", scratch.write("f", text), "--json"}).out)["iteration_s"]
        .number();
}

TEST(Accumulation, AnIterationIsAsManyStepsAsHoldOneSync)
{
    for (const Kernel &each :
         {sized("broadcast", 4000), sized("allgather", 900000000), sized("allreduce", 100000000)}) {
        for (const char *letters : {"mmmSmmmS", "mSmmmSm", "SmmmS", "mmmS"})
            EXPECT_DOUBLE_EQ(seconds_of(accumulating(letters, each)), 0.09)
                << letters << each.arguments;
    }
    EXPECT_EQ(LoadedScenario(accumulating("--S--S", sized("broadcast", 4000))).steps(),
              "{compute: 40ms} {broadcast: 4KB} {allreduce: 60MB}");
}

TEST(Accumulation, StepsThatOnlyDifferInDetailStayIterations)
{
    const Kernel half = sized("allreduce", 30000000);
    const std::string text = profile_of({{sized("allreduce", 60000000)},
                                         {half, half},
                                         {half, half, sized("allreduce", 4)},
                                         {half, half}});

    EXPECT_DOUBLE_EQ(seconds_of(text), 0.03);
}

TEST(Accumulation, SizesMakeACycleOnlyIfItComesTwice)
{
    const auto of_sizes = [](const std::vector<long> &megabytes) {
        std::vector<std::vector<Kernel>> steps;

        steps.reserve(megabytes.size());
        for (const long size : megabytes)
            steps.push_back({sized("allreduce", size * 1000000)});
        return seconds_of(profile_of(steps));
    };

    EXPECT_DOUBLE_EQ(of_sizes({6, 6, 10, 6, 6, 10}), 0.06);
    EXPECT_DOUBLE_EQ(of_sizes({3, 10, 9, 4, 5, 7, 2}), 0.02);
}

TEST(Accumulation, ACallBetweenTwoStepsBelongsToTheFirst)
{
    const std::string text = profile_of(
        std::vector(3, std::vector{sized("allreduce", 1000000), sized("allgather", 5000000)}));

    EXPECT_THAT(LoadedScenario(replace_all(text, "30000}", "20000}")).steps(),
                HasSubstr("allgather"));
}

TEST(Groups, ARankThatIsListedTwiceIsRefused)
{
    EXPECT_THAT(
        LoadedScenario(
            profile_of({{sized("allreduce", 9,
                               R"(, "Group size": 3, "Process Group Ranks": "[0, 0, 1]")")}}))
            .error,
        HasSubstr("a group lists rank 0 twice"));
}

TEST(Omissions, SayWhatWasLeftOutAndHowLongItTook)
{
    const std::pair<Kernel, const char *> cases[] = {
        {{"", "void deep_ep::internode::dispatch<false, 2>()"}, "1 of DeepEP's inter-node kernels"},
        {{"", "void deep_ep::internode_ll::combine()"}, "1 of DeepEP's inter-node kernels"},
        {{"", "nvshmemi_alltoall_on_stream_kernel"}, "1 kernels of NVSHMEM, MSCCL or the like"},
        {{""}, "1 NCCL kernels"},
        {sized("gather", 9), "1 barriers, gathers and scatters"},
    };

    for (const auto &[kernel, subject] : cases)
        EXPECT_THAT(
            LoadedScenario(profile_of({{kernel, sized("allreduce", 9)}})).notes(),
            HasSubstr(subject + std::string(", and counted their 10ms of the 30ms traced")));
    EXPECT_THAT(LoadedScenario(profile_of({{{"", "void deep_ep::intranode::dispatch()"},
                                            sized("allreduce", 9)}}))
                    .notes(),
                testing::Not(HasSubstr("dropped")));
    EXPECT_THAT(LoadedScenario(R"({"traceEvents": [{"ts": 1, "dur": 9, "name": "ncclDevKernel_A",
                                   "args": {"hlo_op": "all-reduce"}}]})")
                    .error,
                HasSubstr("this is JAX's or XLA's trace"));
}

TEST(Coalesced, ACallIsTheSumOfItsTensors)
{
    const std::string annotation =
        R"({"name": "nccl:reduce_scatter_tensor_coalesced", "tid": 1, "ts": 20, "dur": 30, "args":
            {"Input Dims": [[1000], [20, 100], [4000]], "Input type": ["Half", "Half", "Half"]}})";
    const std::string call =
        R"({"name": "record_param_comms", "tid": 1, "ts": 10, "dur": 50, "args": {)" +
        sized("reduce_scatter_tensor_coalesced", 2000).arguments + "}},";

    for (const std::string &events : {annotation, call + annotation}) {
        const std::string mixed = replace_all(events, R"("Half", "Half"])", R"("float", "char"])");

        EXPECT_THAT(LoadedScenario("[" + events + "]").steps(), HasSubstr("{reducescatter: 14KB}"));
        EXPECT_THAT(LoadedScenario("[" + replace_all(mixed, "[4000]", "[3000]") + "]").steps(),
                    HasSubstr("{reducescatter: 13KB}"));
    }
}

// Two blocks of 32 ranks, of which an event lists only the first 30.
TEST(Groups, ALongListIsTakenFromTheFilesOwnTable)
{
    std::string listed;
    std::string all;

    for (int place = 0; place < 64; place++) {
        all += (place ? ", " : "") + std::to_string(place < 32 ? place : place + 32);
        listed = place < 30 ? all : listed;
    }

    const Kernel kernel = sized("allreduce", 1000000,
                                R"(, "Group size": 64, "Process Group Name": "7",
                                   "Process Group Ranks": "[)" +
                                    listed + ", ...]\"");
    const LoadedScenario whole(
        profile_of({{kernel}}, R"("world_size": 128, "pg_config": [{"pg_name": "7", "ranks": [)" +
                                   all + "]}]"));

    EXPECT_GT(sent_by(whole).count({3, 8}), 0u);
    EXPECT_GT(sent_by(whole).count({7, 12}), 0u);
    EXPECT_THAT(LoadedScenario(profile_of({{kernel}}, R"("world_size": 128)")).notes(),
                HasSubstr("lists only the first 30 ranks of a group of 64"));
}

TEST(Splits, AnUnevenAllToAllOfAllRanksIsKeptPairByPair)
{
    const auto rank = [](int number, const std::string &rows) {
        return profile_of({{sized("all_to_allv", 4000000,
                                  R"(, "Group size": 2, "In split size": "[)" + rows + "]\"")}},
                          R"("world_size": 2, "rank": )" + std::to_string(number));
    };

    expect_sent(LoadedScenario(Files{{"a", rank(0, "1, 3")}, {"b", rank(1, "1, 7")}}),
                {{{0, 1}, 3e6}, {{1, 0}, 0.5e6}});
}

TEST(Growth, OneEndlessStringIsRefusedAtItsLimit)
{
    const std::string start = R"({"traceEvents": [{"name": ")";

    EXPECT_THAT(LoadedScenario(start + std::string(3 << 20, 'a') + "\"}]}").error,
                HasSubstr("holds no collectives"));
    EXPECT_THAT(LoadedScenario(start + std::string(34 << 20, 'a') + "\"}]}").error,
                HasSubstr("a value is too long; the limit is 32 MiB"));
}

TEST(Flags, AnIterationTimeIsRefusedWhereTheTraceHasItsOwn)
{
    EXPECT_THAT(
        LoadedScenario(profile_of({{sized("allreduce", 9)}}), {.iteration_ns = SECOND_NS}).error,
        HasSubstr("--iteration has no effect"));
}

// `tactus testbed --keep`: the lines that it takes, and a cluster's life from start to end.
#include "tests/testbed/fixture.h"

extern "C" {
#include "sim/scenario/read.h"
#include "testbed/rehearsal/instruction.h"
}

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>

using testing::HasSubstr;

static const std::string kRehearsed = R"(fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
jobs:
  - {name: a, hosts: [h0, h2], steps: [{compute: 20ms}, {allreduce: 8KB}]}
)";

class Instruction : public testing::Test
{
protected:
    void SetUp() override
    {
        const std::string path = scratch_.write(
            "jobs.yaml",
            kRehearsed + "  - {name: b c, hosts: [h1, h3], steps: [{sendrecv: 8KB}]}\n");

        ASSERT_TRUE(scenario_load(&scenario_, path.c_str(), &error_)) << error_.text;
        ASSERT_TRUE(layout_plan_whole(&layout_, &scenario_, &error_)) << error_.text;
    }

    void TearDown() override
    {
        layout_clear(&layout_);
        scenario_clear(&scenario_);
    }

    bool parse(std::string line)
    {
        return instruction_parse(&parsed_, line.data(), &scenario_, &layout_, &error_);
    }

    std::string confirmation(const std::string &line)
    {
        return parse(line) ? instruction_describe(&parsed_, &scenario_, &layout_).text
                           : error_.text;
    }

    std::string refusal(const std::string &line)
    {
        return parse(line) ? "it was taken" : error_.text;
    }

    const Scratch scratch_;
    struct scenario scenario_ = {};
    struct layout layout_ = {};
    struct instruction parsed_ = {};
    struct error error_ = {};
};

TEST_F(Instruction, ConfirmsEachFault)
{
    const std::pair<const char *, const char *> cases[] = {
        {"stop a 1", "rank 1 of job \"a\", on h2, is stopped"},
        {" kill\t\"b c\"  0 \r", "rank 0 of job \"b c\", on h1, is killed"},
        {"hang a 0", "on h0, hangs before its next collective"},
        {"wrong-kind a 0", "launches another kind"},
        {"wrong-size a 0", "half the size"},
        {"slow a 1 25%", "computes 25% longer"},
        {"pause a 2s", "job \"a\" pauses for 2"},
        {"link leaf0:spine0 30%", "link leaf0:spine0 has 30% of its capacity"},
        {"cut h2", "link h2:leaf1 carries nothing"},
        {"traffic h1 h3 50Mbps", "h1 sends 50"},
    };

    for (const auto &[line, expected] : cases)
        EXPECT_THAT(confirmation(line), HasSubstr(expected));
}

TEST_F(Instruction, PassesOverEmptyLinesAndComments)
{
    for (const char *line : {"", " \t", "# stop a 1"}) {
        EXPECT_EQ(refusal(line), "it was taken");
        EXPECT_EQ(parsed_.kind, INSTRUCTION_NONE);
    }
}

TEST_F(Instruction, SaysWhatIsWrongWithALine)
{
    const std::pair<const char *, const char *> cases[] = {
        {"melt a", "unknown fault \"melt\"; `help` lists them"},
        {"\"", "unknown fault \"\""},
        {"stop a", "write `stop JOB RANK`"},
        {"stop a 1 now", "write `stop JOB RANK`"},
        {"clear a", "write `clear`"},
        {"stop %s 0", "unknown job \"%s\"; this scenario has a, b c"},
        {"stop a 2", "stop: the rank: "},
        {"stop a -1", "stop: the rank: "},
        {"wrong-size \"b c\" 0", "no collective to get wrong"},
        {"slow a 0 25", "slow: "},
        {"slow a 0 20000%", "for more, use hang"},
        {"pause a soon", "pause: "},
        {"cut nowhere", "nowhere"},
        {"link h0 101%", "at most 100%"},
        {"link h0 1%", "or use cut"},
        {"traffic h1 h1 1Mbps", "two different hosts"},
        {"traffic h1 h9 1Mbps", "h9"},
        {"traffic h1 h3 1Tbps", "give a rate above zero and up to"},
    };

    for (const auto &[line, expected] : cases)
        EXPECT_THAT(refusal(line), HasSubstr(expected)) << line;
}

TEST_F(TestbedCommand, RefusesFlagsThatARehearsalWouldIgnore)
{
    const std::pair<std::vector<std::string>, const char *> cases[] = {
        {{"--keep", "--seeds", "2"}, "--seeds has no effect with --keep"},
        {{"--mode", "shadow"}, "--mode has no effect without --keep"},
        {{"--keep", "--mode", "loud"}, "--mode: "},
        {{"--keep", "--policy", "fair,tactus"}, "give one --policy"},
        {{"--keep", "--metrics-token", "token"}, "give --http too"},
        {{"--keep", "--keys", scratch_.path("absent")}, "is not a folder"},
    };

    for (const auto &[flags, expected] : cases) {
        const Outcome outcome = run(words(kRehearsed, flags));

        EXPECT_EQ(outcome.status, 2);
        EXPECT_THAT(outcome.err, HasSubstr(expected));
    }
}

class Rehearsal : public Testbed, public testing::WithParamInterface<const char *>
{
protected:
    std::string ranks() const override
    {
        return GetParam();
    }

    void start()
    {
        const std::string input = scratch_.path("input");
        std::vector<std::string> command = words(kRehearsed, {"--keep", "--ranks", ranks()});

        ASSERT_EQ(mkfifo(input.c_str(), 0600), 0);
        std::filesystem::create_directory(scratch_.path("tmp"));
        input_.open(input);
        command.insert(command.begin(), {"sh", "-c", "exec \"$@\" <\"$0\"", input});
        testbed_ = std::make_unique<Process>(
            command, std::vector<std::string>{"TMPDIR=" + scratch_.path("tmp"), "TACTUS_KEYS"});
        ASSERT_TRUE(eventually([&] { return testbed_->out().find("Ready") != std::string::npos; }))
            << testbed_->err();
    }

    std::string answer(const std::string &line)
    {
        const size_t before = testbed_->out().size();

        input_ << line << std::endl;
        EXPECT_TRUE(eventually([&] { return testbed_->out().size() > before; })) << testbed_->err();
        return testbed_->out().substr(before);
    }

    bool has_iterated()
    {
        return answer("iterations").find(" ms") != std::string::npos;
    }

    Json status()
    {
        const std::string out = testbed_->out();
        const size_t start = out.find("ipc://");

        return Json(run({kTactus, "status", "--json", "--scheduler",
                         out.substr(start, out.find('\n', start) - start)},
                        {"TACTUS_KEYS"})
                        .out);
    }

    static std::vector<std::string> descendants(const std::string &pid)
    {
        std::ifstream children("/proc/" + pid + "/task/" + pid + "/children");
        std::vector<std::string> all;

        for (std::string child; children >> child;) {
            const std::vector<std::string> further = descendants(child);

            all.push_back(child);
            all.insert(all.end(), further.begin(), further.end());
        }
        return all;
    }

    // A container's first process may never reap an orphan.
    static bool has_ended(const std::string &pid)
    {
        std::ifstream file("/proc/" + pid + "/stat");
        std::string line;

        return !std::getline(file, line) || line.find(") Z ") != std::string::npos;
    }

    void expect_clean_end(const std::function<void()> &end)
    {
        const std::vector<std::string> processes = descendants(std::to_string(testbed_->pid()));

        // At least the scheduler, two agents and two ranks.
        EXPECT_GE(processes.size(), 5U);
        end();
        EXPECT_EQ(testbed_->wait().status, 0) << testbed_->err();
        for (const std::string &pid : processes)
            EXPECT_TRUE(eventually([&] { return has_ended(pid); })) << pid;
        EXPECT_TRUE(std::filesystem::is_empty(scratch_.path("tmp")));
    }

    std::fstream input_;
    std::unique_ptr<Process> testbed_;
};

INSTANTIATE_TEST_SUITE_P(Of, Rehearsal, testing::Values("nccl", "stand-in"),
                         [](const auto &kind) { return kind.index == 0 ? "Nccl" : "StandIns"; });

TEST_P(Rehearsal, InjectsAndClearsFaultsAndQuitsLeavingNothing)
{
    ASSERT_NO_FATAL_FAILURE(start());
    EXPECT_TRUE(eventually([&] { return status()["jobs"][0]["collectives"].number() > 0; }));

    input_ << "stop a 7" << std::endl;
    EXPECT_THAT(answer("kill a 1"), HasSubstr("is killed"));
    EXPECT_THAT(testbed_->err(), HasSubstr("tactus: stop: the rank: "));
    EXPECT_THAT(answer("clear"), HasSubstr("job \"a\" has restarted"));
    EXPECT_TRUE(eventually([&] { return has_iterated(); }));

    EXPECT_THAT(answer("stop a 0"), HasSubstr("is stopped"));
    expect_clean_end([&] { input_ << "quit" << std::endl; });
}

TEST_P(Rehearsal, OutlivesItsInputAndEndsOnASignal)
{
    ASSERT_NO_FATAL_FAILURE(start());
    EXPECT_THAT(answer("traffic h1 h3 1Mbps"), HasSubstr("h1 sends"));
    input_.close();
    EXPECT_TRUE(eventually([&] { return status()["jobs"][0]["collectives"].number() > 10; }));
    expect_clean_end([&] { testbed_->signal(SIGINT); });
}

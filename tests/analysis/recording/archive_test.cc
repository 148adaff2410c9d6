// Recordings that are written here by hand, as the commands read them: runs, joins and clocks.
#include "tests/support/support.h"

#include <algorithm>
#include <msgpack.h>

extern "C" {
#include "common/wire/record.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

// Hosts h0 to h3 hang off one switch at 1Gbps. A collective takes 20 ms, and comes every 100 ms.
class Archive : public testing::Test
{
protected:
    static constexpr int64_t kStartS = 1800000000;
    static constexpr uint64_t kHash = 0x9e3779b97f4a7c15;

    struct Spell {
        uint64_t pattern;
        double from_s;
        double to_s;
        uint64_t communicator = kHash;
        const char *job = "a";
        const char *tenant = "1";
        std::pair<const char *, const char *> hosts = {"h0", "h1"};
        uint64_t job_run = 0;
    };

    static int64_t ns(double seconds)
    {
        return llround(seconds * 1e9);
    }

    static std::string frame(const struct record &record)
    {
        msgpack_sbuffer buffer = {};

        EXPECT_TRUE(record_encode(&record, &buffer));
        const std::string bytes(buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
        return bytes;
    }

    // A file of the scheduler that started so long after kStartS.
    static std::string file(const std::vector<Spell> &spells, int64_t started_s = 0)
    {
        std::string bytes = frame({RECORD_START, {.start = {(kStartS + started_s) * SECOND_NS}}});

        for (const char *host : {"h0", "h1", "h2", "h3"})
            bytes += frame({RECORD_CABLE, {.cable = {host, "switch", true, false, 0, 1e9}}});
        for (const Spell &spell : spells) {
            const record_flow flow = {spell.hosts.first, spell.hosts.second, 0, 0, 1};

            bytes +=
                frame({RECORD_PATTERN,
                       {.pattern = {spell.pattern, spell.job, spell.tenant, 1, spell.communicator,
                                    "", 2, 0, 1, &flow, 1, spell.job_run}}});
            for (int64_t at_ns = ns(spell.from_s); at_ns < ns(spell.to_s); at_ns += ns(0.1))
                bytes += frame({RECORD_COLLECTIVE,
                                {.collective = {spell.pattern, 2500000, at_ns, at_ns + ns(0.02)}}});
        }
        return bytes;
    }

    static std::string clock_step(double at_s, int64_t skew_s)
    {
        return frame(
            {RECORD_CLOCK, {.clock = {ns(at_s), (kStartS + skew_s) * SECOND_NS + ns(at_s)}}});
    }

    Outcome tactus(std::vector<std::string> words, const std::vector<std::string> &contents)
    {
        words.insert(words.begin(), kTactus);
        for (size_t i = 0; i < contents.size(); i++)
            words.push_back(scratch.write("r." + std::to_string(i), contents[i]));
        return run(words, {"TZ=UTC"});
    }

    Json why(std::vector<std::string> words, const std::string &content)
    {
        words.insert(words.begin(), {"why", "--json"});
        return Json(tactus(words, {content}).out);
    }

    std::vector<std::string> jobs_in(const std::string &content)
    {
        const Json jobs =
            Json(tactus({"sim", "--policy", "fair", "--json"}, {content}).out)["runs"][0]["jobs"];
        std::vector<std::string> names;

        for (size_t i = 0; i < jobs.size(); i++)
            names.push_back(jobs[i]["name"].string());
        return names;
    }

    double duration_s(const std::vector<std::string> &contents)
    {
        return Json(tactus({"inspect", "--json"}, contents).out)["duration_s"].number();
    }

    // What every command makes of the files, less the notes, which name them.
    std::string answers(const std::vector<std::string> &contents)
    {
        const std::string scenario = tactus({"import", "-o", "-"}, contents).out;

        return scenario.substr(scenario.find("fabric:")) + tactus({"inspect"}, contents).out +
               tactus({"why", "a", "--json"}, contents).out +
               tactus({"why", "a", "--json", "--at", "1s", "--window", "2s"}, contents).out;
    }

    std::string gzip(const std::string &content)
    {
        return run({"gzip", "-c", scratch.write("plain", content)}).out;
    }

    Scratch scratch;
};

TEST_F(Archive, JobsThatNeverMetSaveNothingThoughOneHasAnEarliersName)
{
    const std::string recording =
        read_file(TACTUS_SOURCE_DIR "/tests/analysis/recording/name-reused.rec");
    const Json runs = Json(tactus({"sim", "--json"}, {recording}).out)["runs"];

    EXPECT_THAT(jobs_in(recording), ElementsAre("train", "other", "train#2"));
    EXPECT_EQ(Json(tactus({"inspect", "--json"}, {recording}).out)["jobs"].number(), 3);
    for (size_t job = 0; job < 3; job++)
        EXPECT_NEAR(runs[0]["jobs"][job]["comm_s"].number(), 0.020, 1e-4);
    EXPECT_EQ(why({"train"}, recording)["collectives"].number(), 25);
}

TEST_F(Archive, ANameThatIsUsedAgainIsAnotherJob)
{
    const auto two = ElementsAre("a", "a#2");

    EXPECT_THAT(jobs_in(file({{1, 0, 2}, {2, 4, 6, kHash + 1}})), two);
    EXPECT_THAT(jobs_in(file({{1, 0, 2, 1}, {2, 4, 6, 1}})), two) << "with a counted id";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}}) + file({{1, 0, 2, kHash + 1}}, 3)), two)
        << "after a restart";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}}) + file({{1, 0, 2}}, 3600)), two) << "with the same id";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}, {2, 0, 2, kHash + 1, "a", "1", {"h2", "h3"}}})), two)
        << "on other hosts";
    EXPECT_THAT(jobs_in(file({{.pattern = 1, .from_s = 0, .to_s = 2, .job_run = 1},
                              {.pattern = 2, .from_s = 2, .to_s = 4, .job_run = 2}})),
                two)
        << "at once";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}, {2, 0, 2, kHash, "a", "2"}, {3, 5, 7, 1, "a", "2"}})),
                ElementsAre("a", "a@2", "a@2#2"));
    EXPECT_THAT(jobs_in(file({{1, 0, 2, 1, "a#2"}, {2, 3, 5, 2}, {3, 7, 9, 3}})),
                ElementsAre("a#2", "a", "a#job3"));
}

TEST_F(Archive, AJobThatPausesOrOutlastsItsFileOrSchedulerIsOne)
{
    const auto count_in = [&](const std::string &content) {
        return Json(tactus({"inspect", "--json"}, {content}).out)["jobs"].number();
    };
    const auto one = ElementsAre("a");

    EXPECT_EQ(count_in(file({{1, 0, 2, 0}, {1, 30, 32, 0}})), 1);
    EXPECT_EQ(count_in(file({{1, 0, 2}, {2, 30, 32}})), 1) << "with a new pattern";
    EXPECT_EQ(count_in(file({{1, 0, 2}, {2, 5, 6, kHash + 1}, {3, 10, 12}})), 1) << "to evaluate";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}}) + file({{1, 2, 4}})), one) << "across files";
    EXPECT_THAT(jobs_in(file({{1, 0, 2}}) + file({{7, 0, 2}}, 30)), one) << "across a restart";
    EXPECT_THAT(jobs_in(file({{1, 0, 2, 1}}) + file({{7, 0.5, 3, 1}}, 20)), one)
        << "with a counted id";
    EXPECT_EQ(count_in(file({{.pattern = 1, .from_s = 0, .to_s = 2, .job_run = 1},
                             {2, 20, 22, kHash + 1, "a", "1", {"h2", "h3"}, 1}})),
              1)
        << "as marked";
}

TEST_F(Archive, AReplayedJobIsSilentDuringALongPause)
{
    const std::string recording = file({{1, 0, 2}, {2, 3, 20, 2, "b"}, {1, 21, 23}});
    const Outcome outcome = tactus({"sim", "--policy", "fair", "--json"}, {recording});
    const Json jobs = Json(outcome.out)["runs"][0]["jobs"];

    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(jobs_in(recording), ElementsAre("a", "a#21s-23s", "b"));
    for (size_t job = 0; job < 3; job++)
        EXPECT_NEAR(jobs[job]["comm_s"].number(), 0.020, 1e-4);
    EXPECT_THAT(jobs_in(file({{1, 0, 30}, {1, 36, 60}})), ElementsAre("a", "a#36s-60s"));
    EXPECT_THAT(jobs_in(file({{1, 0, 2}, {1, 4, 6}})), ElementsAre("a", "a#4s-6s"));
    EXPECT_THAT(jobs_in(file({{1, 0, 2}, {1, 22, 24}, {1, 54, 56}, {1, 81, 83}})),
                ElementsAre("a", "a#22s-24s", "a#54s-56s", "a#81s-83s"))
        << "with the same work between pauses";
}

TEST_F(Archive, LongIterationsDoNotSplitAJob)
{
    std::vector<Spell> slow;

    for (const double at_s : {0, 20, 40, 60, 80, 100})
        slow.push_back({1, at_s, at_s + 0.3});
    EXPECT_THAT(jobs_in(file(slow)), ElementsAre("a"));
}

TEST_F(Archive, WhyFindsEachJobByTheNameThatSimGivesIt)
{
    const std::string recording = file({{1, 0, 1, 1},
                                        {2, 3, 5, 2},
                                        {3, 0, 3, 3, "a#2"},
                                        {4, 6, 10, 4, "a", "7"},
                                        {5, 20, 25, 5, "a", "7"},
                                        {5, 40, 46, 5, "a", "7"},
                                        {5, 70, 77, 5, "a", "7"}});
    const std::pair<const char *, int> counts[] = {
        {"a#2", 30},           {"a#job3", 20},        {"a@7", 40},  {"a@7#1", 40},
        {"a@7#2#40s-46s", 60}, {"a@7#2#70s-77s", 70}, {"a@1#1", 10}};

    EXPECT_THAT(jobs_in(recording), ElementsAre("a", "a#2", "a#job3", "a@7", "a@7#2",
                                                "a@7#2#40s-46s", "a@7#2#70s-77s"));
    for (const auto &[name, count] : counts)
        EXPECT_EQ(why({name}, recording)["collectives"].number(), count) << name;
    EXPECT_EQ(why({"a@7#2", "--window", "2min"}, recording)["collectives"].number(), 180);
    EXPECT_THAT(tactus({"why", "a@8"}, {recording}).err, HasSubstr("nothing is known"));
}

TEST_F(Archive, WhyLosesNothingAfterAFailoverAndBack)
{
    const std::string primary = file({{1, 1, 100}, {1, 400, 500}});
    const std::string standby = file({{1, 99, 399}}, 1);

    for (const char *window : {"1min", "2min", "10min"})
        EXPECT_EQ(why({"a", "--window", window}, primary + standby)["collectives"].number(),
                  why({"a", "--window", window}, file({{1, 1, 500}}))["collectives"].number());
    EXPECT_EQ(why({"a"}, standby + primary)["collectives"].number(), 600);
}

TEST_F(Archive, WhyAnswersForOneRunOfAName)
{
    const std::string recording = file({{1, 0, 2}, {2, 4, 7, kHash + 1}, {3, 40, 41, 1, "a", "2"}});

    EXPECT_EQ(why({"a", "--tenant", "1"}, recording)["collectives"].number(), 30);
    EXPECT_EQ(why({"a#1", "--tenant", "1"}, recording)["collectives"].number(), 20);
    EXPECT_EQ(why({"a", "--at", "1s"}, recording)["collectives"].number(), 20);
    EXPECT_EQ(why({"a", "--at", "40s"}, recording)["tenant"].string(), "2");
    EXPECT_THAT(tactus({"why", "a", "--at", "5s"}, {recording}).err, HasSubstr("this is a#2"));
    EXPECT_THAT(tactus({"why", "a"}, {recording}).err, HasSubstr("give --tenant"));
}

TEST_F(Archive, FilesGiveOneAnswerHoweverTheyAreOrderedRepeatedOrJoined)
{
    const std::string a = file({{1, 0, 2}, {2, 0, 2, 2, "b"}});
    const std::string b = file({{1, 2, 4}, {3, 2, 4, 3, "c"}});
    const std::string c = file({{2, 0, 2}, {1, 0, 2, 4, "d"}}, 4);
    const std::string torn = b.substr(0, b.size() - 20);
    const std::string ordered = answers({a + b + c});

    ASSERT_EQ(why({"a"}, a + b + c)["collectives"].number(), 60);
    EXPECT_EQ(answers({c + a + b}), ordered);
    EXPECT_EQ(answers({b + a + b + c + a}), ordered);
    EXPECT_EQ(answers({c, "", b, gzip(a), b}), ordered);
    EXPECT_EQ(answers({gzip(c) + gzip(torn) + gzip(a) + gzip(b)}), ordered);
    EXPECT_EQ(answers({gzip(c) + torn + gzip(a) + b + gzip(a)}), ordered);
    EXPECT_EQ(answers({c + torn + a}), answers({a, torn, c}));
}

TEST_F(Archive, WhyReadsAPipe)
{
    const std::string path = scratch.write("r", file({{1, 2, 4}}) + file({{1, 0, 2}}));

    EXPECT_EQ(Json(run({"sh", "-c", "cat $1 | $0 why a /dev/stdin --json", kTactus, path})
                       .out)["collectives"]
                  .number(),
              40);
}

TEST_F(Archive, AFileOfAnotherKindAmongRecordingsIsNamed)
{
    for (const std::vector<std::string> &words :
         {std::vector<std::string>{"sim"}, {"inspect"}, {"why", "a"}})
        EXPECT_THAT(tactus(words, {"notes", file({{1, 0, 2}})}).err,
                    HasSubstr("r.0 is not a recording"));
}

// kStartS is 08:00:00 UTC.
TEST_F(Archive, WhyGoesByTheWallClockAsItWasAtTheTime)
{
    for (const int64_t step_s : {3600, -3600}) {
        const std::string recording = file({{1, 0, 20}}) + clock_step(10, step_s);
        const auto from_s = [&](const std::string &at) {
            return why({"a", "--at", at, "--window", "2s"}, recording)["from_unix_s"].number() -
                   kStartS;
        };
        const std::string hour = step_s > 0 ? "09" : "07";

        EXPECT_EQ(from_s("08:00:05"), 4);
        EXPECT_EQ(from_s(hour + ":00:15"), step_s + 14);
        EXPECT_EQ(from_s(hour + ":00:05"), step_s + 4) << "by the clock as it was set later";
        EXPECT_EQ(from_s("5s"), 4);
        EXPECT_EQ(from_s("15s"), step_s + 14);
    }
}

TEST_F(Archive, TheNextSchedulerFollowsOnThoughTheClockWasSetBack)
{
    const std::string recording =
        file({{1, 0, 20}}) + clock_step(10, -15) + file({{1, 0, 5, 2, "b"}}, 6);

    EXPECT_NEAR(duration_s({recording}), 26, 0.1);
}

TEST_F(Archive, JobsThatNeverMetSaveNothingThoughRelease01AppendedAfterASetback)
{
    for (const int64_t restart_s : {2, -2}) {
        const std::string recording = file({{1, 0, 8}}) + file({{1, 0, 6, 2, "b"}}, restart_s);
        const Outcome outcome = tactus({"sim", "--policy", "fair", "--json"}, {recording});
        const Json jobs = Json(outcome.out)["runs"][0]["jobs"];

        EXPECT_THAT(jobs_in(recording), ElementsAre("a", "b"));
        for (size_t job = 0; job < 2; job++)
            EXPECT_NEAR(jobs[job]["comm_s"].number(), 0.020, 1e-4);
        EXPECT_THAT(outcome.err, HasSubstr(restart_s > 0 ? "08:00:02 to 2027-01-15 08:00:08 UTC"
                                                         : "08:00:00 to 2027-01-15 08:00:04 UTC"));
        EXPECT_THAT(outcome.err, HasSubstr("a clock was set back"));
        EXPECT_EQ(why({"a"}, recording)["collectives"].number(), 80);
        EXPECT_EQ(answers({recording + recording}), answers({recording}));
    }
}

TEST_F(Archive, WhyTakesATimeThatTheClockShowedTwiceAsTheJobSawIt)
{
    for (const std::string &recording :
         {file({{1, 0, 8}}) + file({{1, 0, 6, 2, "b"}}, 2),
          file({{1, 0, 8}, {2, 9, 15, 2, "b"}}) + clock_step(8, -6)}) {
        for (const char *job : {"a", "b"}) {
            const Json answer = why({job, "--at", "08:00:05", "--window", "2s"}, recording);

            EXPECT_EQ(answer["collectives"].number(), 20) << job;
            EXPECT_EQ(answer["from_unix_s"].number(), kStartS + 4) << job;
        }
        EXPECT_EQ(why({"a"}, recording)["to_unix_s"].number(), kStartS + 8);
    }
}

TEST_F(Archive, AJobThatRunsThroughASetbackKeepsItsLength)
{
    std::vector<Spell> slow;

    EXPECT_NEAR(duration_s({file({{1, 0, 20}}) + file({{1, 0, 20}}, 17)}), 40, 0.1);
    for (int at_s = 0; at_s < 40; at_s += 4)
        slow.push_back({1, double(at_s), at_s + 0.3});
    EXPECT_NEAR(duration_s({file(slow) + file(slow, 2)}), 73, 0.5) << "in spells that never touch";
}

TEST_F(Archive, ASetbackBetweenFilesShowsByTheHostsThatTheyShare)
{
    for (const uint64_t job_run : {0, 1}) {
        const std::string earliest = file({{1, 0, 4, 3, "c", "1", {"h0", "h1"}, job_run}}, -5);
        const std::string first = file({{1, 0, 8, 1, "a", "1", {"h0", "h1"}, job_run}});
        const std::string second = file({{1, 0, 6, 2, "b", "1", {"h0", "h2"}, job_run}}, 2);

        EXPECT_NEAR(duration_s({earliest, first, second}), 19, 0.1);
        EXPECT_EQ(answers({second, earliest, first}), answers({earliest + first + second}));
    }
}

TEST_F(Archive, OnOtherHostsOnlyAFileThatRelease01MayHaveAppendedToIsMovedApart)
{
    const std::string first = file({{1, 0, 8}});
    const std::string second = file({{1, 0, 6, 2, "b", "1", {"h2", "h3"}}}, 2);
    const std::string marked = file({{1, 0, 6, 2, "b", "1", {"h2", "h3"}, 1}}, 2);

    EXPECT_NEAR(duration_s({first + second}), 14, 0.1);
    EXPECT_THAT(tactus({"sim"}, {first + second}).err, HasSubstr("if they ran side by side"));
    EXPECT_NEAR(duration_s({first, second}), 8, 0.1);
    EXPECT_THAT(tactus({"sim"}, {first, second}).err, HasSubstr("if a clock was set back"));
    EXPECT_NEAR(duration_s({first + marked}), 8, 0.1);
    EXPECT_NEAR(duration_s({file({{1, 0, 4}}) + file({{1, 0, 3, 3, "c"}}, 5), second}), 8, 0.1)
        << "beside a restart with no setback";
}

TEST_F(Archive, APrimaryAndItsStandbyStayLinedUpThoughTheirClocksDifferALittle)
{
    const Spell other = {2, 1, 40, 2, "b", "1", {"h2", "h3"}};
    const std::string primary = file({{1, 1, 10}, other, {1, 30, 40}});

    for (const int64_t skew_s : {1, 2, -3}) {
        const std::string standby = file({{1, 11, 29}}, skew_s);

        EXPECT_NEAR(duration_s({primary + standby}), 39, 0.1);
        EXPECT_EQ(answers({standby + primary}), answers({primary, standby}));
    }
}

TEST_F(Archive, AReplayHasEachStretchOfATransferAndItsScenarioReadsBack)
{
    std::string recording = file({{1, 0, 6}});

    for (const double at_s : {1.0, 1.5, 4.0})
        recording += frame({RECORD_TRANSFER,
                            {.transfer = {2, "a", "1", "h0", "h3", true, 1000000, ns(at_s),
                                          ns(at_s + 0.5), ns(9)}}});
    recording +=
        frame({RECORD_TRANSFER,
               {.transfer = {3, "loader", "1", "h1", "nfs", false, 5000000, ns(8), ns(9)}}});

    const std::string scenario = tactus({"import", "-o", "-"}, {recording, recording}).out;
    const Outcome replayed = tactus({"sim", "--policy", "fair", "--json"}, {scenario});

    EXPECT_THAT(scenario, HasSubstr("from: h0, write: 2MB, to: h3, by: 8s}"));
    EXPECT_THAT(scenario, HasSubstr("from: h0, write: 1MB, to: h3, by: 5s}"));
    EXPECT_THAT(scenario, HasSubstr("to: h1, read: 5MB, from: \"nfs@h1\"}"));
    EXPECT_NEAR(
        Json(replayed.out)["runs"][0]["transfers"].find("name", "loader")["time_s"].number(), 0.040,
        0.003)
        << replayed.err;
}

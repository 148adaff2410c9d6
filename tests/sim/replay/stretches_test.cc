// Recordings of jobs that pause, stall or change their work, as `tactus sim` replays them.
#include "tests/support/support.h"

#include <msgpack.h>

extern "C" {
#include "common/base/random.h"
#include "common/wire/record.h"
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

// All jobs send from h0 to h1 at 8Gbps: a megabyte takes a millisecond.
class Stretches : public testing::Test
{
protected:
    enum Pattern : uint8_t {
        kA = 1,
        kAGathering,
        kAOnAnotherLane,
        kB,
        kElsewhere
    };

    struct Work {
        int count;
        double compute_ms = 30;
        double megabytes = 20;
        Pattern pattern = kA;
        double slowdown = 1;
    };

    void SetUp() override
    {
        static const record_flow flow = {"h0", "h1", 0, 0, 1};
        static const record_flow back = {"h1", "h0", 0, 0, 1};

        recording.clear();
        now_ms = 0;
        append({RECORD_START, {.start = {.unix_ns = 1800000000 * SECOND_NS}}});
        for (const char *host : {"h0", "h1"})
            append({RECORD_CABLE, {.cable = {host, "switch", true, false, 0, 8e9}}});
        describe(kA, "a", 1, COLLECTIVE_ALLREDUCE, flow);
        describe(kAGathering, "a", 1, COLLECTIVE_ALLGATHER, flow);
        describe(kAOnAnotherLane, "a", 2, COLLECTIVE_ALLREDUCE, flow);
        describe(kB, "b", 3, COLLECTIVE_ALLREDUCE, flow);
        describe(kElsewhere, "c", 4, COLLECTIVE_ALLREDUCE, back);
    }

    void describe(Pattern id, const char *job, uint64_t communicator, collective_kind kind,
                  const record_flow &flow)
    {
        append({RECORD_PATTERN,
                {.pattern = {id, job, "1", 1, communicator, "", 2, kind, 1, &flow, 1,
                             uint64_t(job[0])}}});
    }

    void append(const struct record &record)
    {
        msgpack_sbuffer buffer = {};

        EXPECT_TRUE(record_encode(&record, &buffer));
        recording.append(buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
    }

    // One after another, so nothing meets unless `now_ms` is set back.
    void add(const std::vector<Work> &works)
    {
        for (const Work &work : works) {
            for (int i = 0; i < work.count; i++) {
                const double ready_ms = now_ms + work.compute_ms * random_jitter(&random, jitter);

                now_ms = ready_ms + work.megabytes * work.slowdown;
                append({RECORD_COLLECTIVE,
                        {.collective = {work.pattern, uint64_t(work.megabytes * 1e6),
                                        llround(ready_ms * 1e6), llround(now_ms * 1e6)}}});
            }
        }
    }

    // Also begins the next recording.
    Json simulate()
    {
        const Outcome outcome = run({kTactus, "sim", "--json", scratch.write("r", recording)});
        const Json result(outcome.out);

        notes = outcome.err;
        names.clear();
        for (size_t i = 0; i < result["runs"][0]["jobs"].size(); i++)
            names.push_back(result["runs"][0]["jobs"][i]["name"].string());
        SetUp();
        return result;
    }

    std::vector<std::string> names_of(const std::vector<Work> &works)
    {
        add(works);
        simulate();
        return names;
    }

    // Each pair is a's iterations, and then b's while a pauses.
    double worst_slowdown_alternating(const std::vector<std::pair<int, int>> &spells)
    {
        double worst = 0;

        for (const auto &[own, others] : spells)
            add({{own}, {others, 30, 20, kB}});
        add({{100}});

        const Json jobs = simulate()["runs"][0]["jobs"];

        for (size_t i = 0; i < jobs.size(); i++)
            worst = std::max(worst, jobs[i]["comm_s"].number() / jobs[i]["solo_comm_s"].number());
        return worst;
    }

    Scratch scratch;
    std::string recording;
    std::string notes;
    std::vector<std::string> names;
    struct random random = {1};
    double jitter = 0.002;
    double now_ms = 0;
};

TEST_F(Stretches, AJobMeetsNoneThatSentOnlyInItsPausesHoweverShort)
{
    EXPECT_NEAR(worst_slowdown_alternating({{200, 60}, {240, 80}, {180, 40}, {300, 90}}), 1, 0.01);
    EXPECT_NEAR(worst_slowdown_alternating({{400, 84}}), 1, 0.01);
    EXPECT_NEAR(worst_slowdown_alternating({{400, 6}, {330, 9}}), 1, 0.01) << "as short as a stall";
    EXPECT_NEAR(worst_slowdown_alternating({{99, 86}, {99, 85}, {99, 43}, {99, 44}, {99, 71}}), 1,
                0.01)
        << "with the same work between them";
    EXPECT_NEAR(worst_slowdown_alternating({{99, 8}, {99, 17}, {99, 6}, {99, 11}, {99, 15}}), 1,
                0.01)
        << "both";
}

TEST_F(Stretches, NeitherJitterNorASlowIterationNorAPeriodicStepSplitsAJob)
{
    const auto whole = ElementsAre("a");

    EXPECT_THAT(names_of({{20}, {1, 150}, {20}}), whole);
    EXPECT_THAT(names_of({{20, 10000}, {1, 20000}, {20, 10000}}), whole);
    for (int i = 0; i < 8; i++)
        add({{1, 2000}, {20}});
    EXPECT_THAT(names_of({}), whole);
    jitter = 0.25;
    EXPECT_THAT(names_of({{1000}}), whole);
    EXPECT_THAT(names_of({{100, 8000}}), whole);
    for (int i = 0; i < 30; i++)
        add({{1, 300}, {20, 1}});
    EXPECT_THAT(names_of({}), whole) << "a forward pass, and then buckets";
}

TEST_F(Stretches, NeitherStallsNorContentionSplitAJob)
{
    EXPECT_THAT(names_of({{150}, {1, 400}, {90}, {1, 700}, {210}, {1, 300}, {60}}),
                ElementsAre("a"));
    EXPECT_EQ(notes, "");
    EXPECT_THAT(names_of({{200}, {100, 30, 20, kA, 5}, {50}}), ElementsAre("a"));
    EXPECT_EQ(notes, "");
}

TEST_F(Stretches, EachPhaseIsReplayedWithItsOwnBytes)
{
    add({{310, 98, 2}, {290, 20, 80}});

    const Json jobs = simulate()["runs"][0]["jobs"];

    EXPECT_EQ(notes, "");
    ASSERT_THAT(names, ElementsAre("a", "a#31s-61s"));
    EXPECT_NEAR(jobs[0]["iterations"].number(), 310, 1);
    EXPECT_NEAR(jobs[0]["comm_s"].number(), 0.002, 1e-4);
    EXPECT_NEAR(jobs[1]["iterations"].number(), 290, 1);
    EXPECT_NEAR(jobs[1]["comm_s"].number(), 0.080, 1e-4);
}

TEST_F(Stretches, AChangeOfSizeRateKindOrCommunicatorBeginsAPhase)
{
    for (const Work &other : {Work{40, 30, 5}, Work{40, 1000}, Work{40, 2},
                              Work{40, 30, 20, kAGathering}, Work{40, 30, 20, kAOnAnotherLane}}) {
        EXPECT_THAT(names_of({{100}, other, {60}}), SizeIs(3));
        EXPECT_EQ(notes, "");
    }
    EXPECT_THAT(names_of({{100}, {1, 3000, 80}, {40, 30, 80}, {1, 3000}, {60}}), SizeIs(3))
        << "between pauses";
}

TEST_F(Stretches, ANoteGivesTheBytesThatTheReplayStillLacks)
{
    EXPECT_THAT(names_of({{100}, {1, 30, 3020}, {49}}), ElementsAre("a"));
    EXPECT_THAT(notes, HasSubstr("sends about 3GB less than the 6GB recorded"));
}

TEST_F(Stretches, TheSummaryCountsAJobOnceHoweverOftenItPaused)
{
    const auto slowdown_beside = [&](const std::vector<int> &counts) {
        for (const int count : counts) {
            add({{count, 30, 20, kElsewhere}});
            now_ms += 2000;
        }
        for (const Pattern pattern : {kA, kB}) {
            now_ms = 0;
            add({{100, 30, 20, pattern}});
        }
        return simulate()["runs"][0]["iteration_slowdown"].number();
    };
    const double slowdown = slowdown_beside({100});

    ASSERT_GT(slowdown, 1.1);
    const double with_pauses = slowdown_beside({50, 81, 33, 64, 27});
    const std::string file = scratch.path("jobs.yaml");

    EXPECT_NEAR(with_pauses, slowdown, 0.01);
    EXPECT_THAT(names, SizeIs(7));
    ASSERT_EQ(run({kTactus, "import", scratch.path("r"), "-o", file}).status, 0);
    EXPECT_NEAR(
        Json(run({kTactus, "sim", "--json", file}).out)["runs"][0]["iteration_slowdown"].number(),
        with_pauses, 1e-3);
}

TEST_F(Stretches, ThoseWithinOneSecondHaveNamesOfTheirOwn)
{
    EXPECT_THAT(names_of({{40, 1, 1}, {1, 90, 1}, {23, 1, 1}, {1, 60, 1}, {31, 1, 1}}),
                ElementsAre("a", "a#0s-1s", "a#0s-2s"));
}

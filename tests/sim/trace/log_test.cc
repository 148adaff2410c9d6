// Logs as jobs leave them: who wrote each line, when, and where an iteration ends.
#include "tests/sim/trace/made_up.h"

static std::string logged(long bytes, const std::string &origin = "h:1:1 [0]",
                          const std::string &communicator = "0x1 [nranks=8]",
                          const std::string &buffer = "0x1")
{
    return origin + " NCCL INFO AllReduce: opCount 0 sendbuff " + buffer + " recvbuff 0x2 count " +
           std::to_string(bytes) + " datatype 0 op 0 root 0 comm " + communicator + " stream 0x3\n";
}

static std::string times(int count, const std::string &text)
{
    return count > 0 ? text + times(count - 1, text) : "";
}

static Json facts_of(const std::string &text)
{
    const Scratch scratch;
    const Outcome outcome = run({kTactus, "inspect", scratch.write("f", text), "--json"});

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json(outcome.out);
}

static MadeUpJob data_parallel(int ranks, int gpus_per_host)
{
    MadeUpJob job(ranks, gpus_per_host);

    job.allreduce(0, 8000000);
    job.allreduce(0, 2000000);
    return job;
}

// The lines of several texts in turn.
static std::string interleaved(const std::vector<std::string> &texts)
{
    std::vector<std::istringstream> streams(texts.begin(), texts.end());
    std::string all;

    for (std::string line; streams[0];) {
        for (std::istringstream &stream : streams)
            all += getline(stream, line) ? line + "\n" : "";
    }
    return all;
}

static std::string prefixed(const std::string &prefix, const std::string &text)
{
    return prefix + replace_all(text, "\n", "\n" + prefix) + "\n";
}

TEST(LogRanks, ContainersOfOneNameAreToldApartByLabelOrAddress)
{
    const MadeUpJob job = data_parallel(2, 1);
    const std::string first = job.log(0);
    const std::string second = replace_all(job.log(1), "n1:101", "n0:100");

    for (const std::string &text :
         {interleaved({prefixed("0: ", first), prefixed("1: ", second)}),
          interleaved({prefixed("[1,0]<stdout>:", first), prefixed("[1,1]<stdout>:", second)}),
          interleaved({first, replace_all(second, "0x100", "0x200")}), first + second}) {
        expect_sent(LoadedScenario(text), job.sent);
        EXPECT_EQ(facts_of(text)["collectives"]["allreduce"]["count"].number(), 6);
    }
    expect_sent(LoadedScenario(Files{{"a", first},
                                     {"b", second},
                                     {"c", replace_all(job.log(0, 2), "0x500", "0x600")}}),
                job.sent);
    expect_sent(LoadedScenario(job.inspector(0) + replace_all(job.inspector(1), "n1", "n0")),
                job.sent);
    EXPECT_THAT(LoadedScenario(interleaved({first, second})).error,
                HasSubstr("f:2: ranks 0 and 1 both write as n0:100"));
}

TEST(LogRanks, ContainersOfOneNameAndPidEachKeepTheirOwnCommunicators)
{
    MadeUpJob job(4, 2);

    for (int i = 0; i < 2; i++) {
        job.allreduce(job.communicator({2 * i, 2 * i + 1}), 5000000);
        job.allreduce(job.communicator({i, i + 2}), 1000000);
    }

    const auto moved = [&](int rank) {
        return replace_all(replace_all(job.log(rank), "comm 0x", "comm 0x7f0"),
                           "n1:" + std::to_string(100 + rank), "n0:" + std::to_string(98 + rank));
    };

    for (const std::string &text : {job.log(0) + job.log(1) + moved(2) + moved(3),
                                    interleaved({job.log(0), moved(2), moved(3), job.log(1)})}) {
        expect_sent(LoadedScenario(text), job.sent);
        EXPECT_EQ(facts_of(text)["collectives"]["allreduce"]["count"].number(), 6);
        EXPECT_EQ(facts_of(text)["groups"].number(), 2);
    }
}

static std::string without_init_lines(const std::string &log)
{
    return log.substr(log.rfind('\n', log.find("opCount")) + 1);
}

static std::string with_stuck_opcount(std::string log)
{
    for (size_t at = 0; (at = log.find("opCount ", at)) != std::string::npos; at++)
        log[at + strlen("opCount ")] = '0';
    return log;
}

static double allreduces_in(const std::string &text)
{
    return facts_of(text)["collectives"]["allreduce"]["count"].number();
}

TEST(LogCopies, LinesThatAreWrittenTwiceCountOnce)
{
    MadeUpJob job(2, 1);

    for (const long bytes : {8000000, 8000000, 2000000})
        job.allreduce(0, bytes);

    const std::string log = job.log(0);
    const std::string calls = without_init_lines(log);
    const std::string stuck = with_stuck_opcount(log);
    const auto teed = [](const std::string &text) {
        return interleaved({text, prefixed("[rank0]: ", text)});
    };

    for (const std::string &text :
         {teed(log), teed(calls), teed(stuck), interleaved({log, log}), interleaved({stuck, stuck}),
          log + log, stuck + stuck + stuck, calls + calls, job.log(0, 1) + log,
          with_stuck_opcount(job.log(0, 1)) + stuck, stuck + prefixed("0: ", stuck)}) {
        EXPECT_EQ(allreduces_in(text), 9) << text;
        EXPECT_THAT(LoadedScenario(text).notes(), HasSubstr("more than once"));
    }
    EXPECT_EQ(allreduces_in(stuck), 9);
}

TEST(LogCopies, EqualLinesThatMayBeCallsAreKeptWithANote)
{
    const std::string calls = without_init_lines(data_parallel(2, 1).log(0));
    const std::string doubled = interleaved({calls, calls});
    const std::string overlapping = calls + calls.substr(calls.find('\n') + 1);

    EXPECT_EQ(allreduces_in(doubled), 12);
    EXPECT_THAT(LoadedScenario(doubled).notes(), HasSubstr("each call twice in a row"));
    EXPECT_EQ(allreduces_in(overlapping), 11);
    EXPECT_THAT(LoadedScenario(overlapping).notes(), HasSubstr("opCount goes back"));
}

TEST(LogCopies, ANewCommunicatorAtAnOldAddressIsNoCopy)
{
    const std::string log = data_parallel(2, 1).log(0);

    EXPECT_EQ(allreduces_in(log + replace_all(log, "0x500", "0x600")), 12);
}

TEST(LogRanks, TheDevicesOfOneProcessAreRanksEvenWhereTheLogIsCut)
{
    for (const char *second : {"h:1:1 [1]", "h:1:1 [0]"}) {
        const std::string large = logged(9000) + logged(9000, second, "0x2 [nranks=8]");
        const std::string small = logged(2000) + logged(2000, second, "0x2 [nranks=8]");
        const Json facts = facts_of(logged(9000, second, "0x2 [nranks=8]") + small +
                                    times(2, large + small) + logged(9000));

        EXPECT_EQ(facts["collectives"]["allreduce"]["count"].number(), 6);
        EXPECT_EQ(facts["groups"].number(), 1);
    }
}

TEST(LogRanks, ABarrierOnEachOfTwoCommunicatorsMakesNoSecondRank)
{
    const std::string step = logged(9000) + logged(4, "h:1:1 [0]", "0x2 [nranks=8]");

    EXPECT_EQ(facts_of(logged(4, "h:1:1 [0]", "0x3 [nranks=8]") +
                       logged(4, "h:1:1 [0]", "0x4 [nranks=8]") + times(9, step))["groups"]
                  .number(),
              4);
}

TEST(LogRanks, StagesThatInspectorShowsUnjoinedAreOneJob)
{
    MadeUpJob job(4, 1);

    job.allreduce(job.communicator({0, 1}), 3000000);
    job.allreduce(job.communicator({2, 3}), 5000000);
    expect_sent(
        LoadedScenario(job.inspector(0) + job.inspector(1) + job.inspector(2) + job.inspector(3)),
        job.sent);
}

TEST(LogCalls, ABroadcastStartsAtItsRoot)
{
    const std::string line =
        replace_all(logged(1000000, "h:1:1 [0]", "0x1 [nranks=4]"), "AllReduce", "Broadcast");

    expect_sent(LoadedScenario(replace_all(line, "root 0", "root 2")),
                {{{2, 3}, 1e6}, {{3, 0}, 1e6}, {{0, 1}, 1e6}});
}

TEST(LogCalls, AGarbledLineIsCounted)
{
    for (const std::string &line : {replace_all(logged(9), " ", "\u00a0"), logged(9).substr(13)})
        EXPECT_THAT(LoadedScenario(line + logged(9)).notes(), HasSubstr("dropped 1 calls"));
}

TEST(LogRanks, ARestartAddsNoRanks)
{
    const MadeUpJob job = data_parallel(2, 1);
    const std::string run = interleaved({job.log(0, 2), job.log(1, 2)});
    const std::string again =
        replace_all(interleaved({job.log(0, 5), job.log(1, 5)}), ":10", ":20");
    const std::string elsewhere = replace_all(replace_all(again, "0x500", "0x600"), "\nn", "\nm");

    for (const std::string &text : {run + again, run + "m" + elsewhere.substr(1)}) {
        EXPECT_EQ(facts_of(text)["ranks"].number(), 2);
        EXPECT_EQ(facts_of(text)["iterations"].number(), 5);
        EXPECT_THAT(LoadedScenario(text).notes(), HasSubstr("more than one run"));
    }
}

TEST(LogRanks, OneHostsLogGivesTheWholeJobWithoutACommunicatorOfIt)
{
    MadeUpJob job(8, 2);

    job.logs_world = false;
    for (int first = 0; first < 8; first += 2)
        job.allreduce(job.communicator({first, first + 1}), 1000000);
    for (int first = 0; first < 2; first++)
        job.allreduce(job.communicator(strided(first, 2, 4)), 8000000);
    expect_sent(LoadedScenario(job.log(0) + job.log(1)), job.sent);
    expect_sent(LoadedScenario(job.log(0)), job.sent);
}

TEST(LogRanks, RanksThatWereDealtOutInTurnAreGatheredByHost)
{
    const MadeUpJob job = data_parallel(4, 2);
    std::string text = job.log(0) + job.log(1) + job.log(2) + job.log(3);

    text = replace_all(replace_all(replace_all(text, "rank 1 ", "rank @ "), "rank 2 ", "rank 1 "),
                       "rank @ ", "rank 2 ");
    expect_sent(LoadedScenario(text), job.sent);
}

TEST(LogRanks, RaysFoldedLinesAreCounted)
{
    const std::string folded = replace_all(replace_all(logged(1000000), "opCount 0", "opCount 28"),
                                           "\n", " [repeated 39x across cluster]\n");
    const std::string notes = LoadedScenario(logged(1000000) + folded).notes();

    EXPECT_THAT(notes, HasSubstr("RAY_DEDUP_LOGS=0"));
    EXPECT_THAT(notes, HasSubstr("2 of the 41 calls"));
    EXPECT_THAT(notes, HasSubstr("39MB, or 780us"));
}

TEST(LogPeriod, ALossThatIsReducedNowAndThenDoesNotLengthenTheIteration)
{
    const std::string step = logged(9000000) + logged(2000000);

    EXPECT_EQ(facts_of(times(3, times(5, step) + logged(4)))["iterations"].number(), 15);
    EXPECT_EQ(facts_of(times(7, step) + logged(4) + times(2, step) + logged(4) +
                       times(4, step))["iterations"]
                  .number(),
              13);
}

TEST(LogPeriod, EqualBucketsAreOneIterationSinceEachHasItsOwnBuffer)
{
    std::string step;

    for (const char *buffer : {"0xa", "0xb", "0xc"})
        step += logged(9000000, "h:1:1 [0]", "0x1 [nranks=8]", buffer);
    EXPECT_EQ(facts_of(times(4, step + logged(4)))["iterations"].number(), 4);
    EXPECT_EQ(facts_of(times(4, step))["iterations"].number(), 4);
}

TEST(LogPeriod, ASyncThatComesOnceIsKeptWithItsMicrobatches)
{
    const std::string microbatch = logged(3000000) + logged(2000000);

    for (const int more : {0, 3})
        EXPECT_EQ(sent_by(LoadedScenario(times(6, microbatch) + logged(50000000) +
                                         times(more, microbatch)))
                      .at({0, 1}),
                  1.75 * 80e6);
}

static std::string gathered(long bytes)
{
    return replace_all(logged(bytes), "AllReduce", "AllGather");
}

TEST(LogPeriod, TheRepeatsOnAllSidesOfACheckpointCount)
{
    const std::string checkpoint = gathered(900000000);

    for (const std::string &step : {logged(9000000), logged(9000000) + logged(2000000)}) {
        const std::string once = times(18, step) + checkpoint + times(22, step);

        EXPECT_EQ(facts_of(once)["iterations"].number(), 40);
        EXPECT_THAT(LoadedScenario(once).notes(), HasSubstr("left out 1 of its calls"));
        EXPECT_EQ(LoadedScenario(once).steps(), LoadedScenario(times(40, step)).steps());
        EXPECT_EQ(facts_of(times(13, step) + checkpoint + times(12, step) + gathered(7000000) +
                           times(15, step))["iterations"]
                      .number(),
                  40);
    }
}

TEST(LogPeriod, CheckpointsAtUnevenIntervalsAreAllLeftOut)
{
    std::string text;

    for (const int steps : {31, 12, 45, 20, 38, 9, 27, 18})
        text += times(steps, logged(9000000)) + gathered(900000000);
    EXPECT_EQ(facts_of(text)["iterations"].number(), 200);
    EXPECT_THAT(LoadedScenario(text).notes(), HasSubstr("left out 8 of its calls"));
}

TEST(LogPeriod, SyncsAtUnevenIntervalsAreNoCheckpoints)
{
    std::string text;

    for (const int microbatches : {14, 11, 12, 13, 15})
        text += (text.empty() ? "" : logged(50000000 + microbatches)) +
                times(microbatches, gathered(100000));
    EXPECT_THAT(LoadedScenario(text).notes(), HasSubstr("took it all as one"));
}

TEST(LogPeriod, SizesMayVaryBesideACallThatKeepsItsOwn)
{
    const auto iterations = [](const std::function<std::string(long)> &step) {
        std::string text;

        for (int i = 0; i < 30; i++)
            text += step((20 + i * 37 % 23) * 100000);
        return facts_of(text)["iterations"].number();
    };

    EXPECT_EQ(iterations([](long bytes) { return gathered(bytes) + logged(90000000); }), 30);
    EXPECT_EQ(iterations([](long bytes) { return times(3, logged(bytes)) + logged(9000000); }), 30);
    EXPECT_EQ(iterations([](long bytes) { return gathered(bytes) + logged(4); }), 30);
    EXPECT_EQ(iterations([](long bytes) { return gathered(bytes) + logged(bytes); }), 1);
}

TEST(LogTimes, GiveTheIterationInEachUsualForm)
{
    // Seconds run from 56 to 64, across a midnight where there is room for one.
    const auto clock = [](int second) {
        return second < 60 ? "23:59:" + std::to_string(second)
                           : "00:00:0" + std::to_string(second - 60);
    };
    const std::function<std::string(int)> forms[] = {
        [&](int at) { return (at < 60 ? "[2026-01-31 " : "[2026-02-01 ") + clock(at) + "] "; },
        [&](int at) {
            return (at < 60 ? "2025-12-31T" : "2026-01-01T") + clock(at) + ".000000125Z ";
        },
        [&](int at) { return "3: " + clock(at) + ",500 INFO "; },
        [&](int at) { return "[17676072" + std::to_string(at) + ".25] "; },
        [&](int at) { return "[  " + std::to_string(at) + ".000] "; },
        [&](int at) { return "3: " + std::to_string(at) + ".000125 "; },
        [&](int at) { return "17676072" + std::to_string(at) + "000125 "; },
        [&](int at) { return clock(at) + ".125"; },
        [&](int at) {
            return (at < 60 ? "20260131-" : "20260201-") + replace_all(clock(at), ":", "") + " ";
        },
        [&](int at) {
            return replace_all(replace_all(clock(at), "23:", "12:"), "00:00:", "01:00:") + " PM ";
        },
    };

    for (const auto &form : forms) {
        std::string text;

        for (int second = 56; second <= 64; second++)
            text += form(second) + logged(second % 2 ? 9000 : 2000);
        EXPECT_EQ(facts_of(text)["iteration_s"].number(), 2) << text;
    }
    for (const char *prefix :
         {" 4/9 [01:00:05<02:10:00] ", "loss 2.125 ", "[job-20260105-100000] "})
        EXPECT_THAT(LoadedScenario(times(4, prefix + logged(9))).notes(),
                    testing::Not(HasSubstr("its times")));
}

TEST(LogTimes, ComeFromTheTraceLineThatFollowsACall)
{
    std::string text;

    for (int ms = 5000; ms < 6000; ms += 250)
        text += logged(9) + "h:1:1 [0] " + std::to_string(ms) +
                ".000125 getAlgoInfo:2068 NCCL TRACE 9 Bytes -> Algo 1 proto 0 time 8.000000\n" +
                "h:2:2 [1] 77.000000 getAlgoInfo:2068 NCCL TRACE of another process\n";
    EXPECT_EQ(facts_of(text)["iteration_s"].number(), 0.25);
}

TEST(LogTimes, ABurstIsAnIterationAndAPauseIsNone)
{
    std::string bursts;
    std::string paused;

    for (int i = 0; i < 32; i++) {
        bursts +=
            "[" + std::to_string(10 + i / 8 * 2) + ".00" + std::to_string(i % 8) + "] " + logged(9);
        paused += "[" + std::to_string(1767607200 + i / 4 + (i < 16 ? 0 : 300)) + "] " + logged(9);
    }
    EXPECT_EQ(facts_of(bursts)["iteration_s"].number(), 2);
    EXPECT_NEAR(facts_of(paused)["iteration_s"].number(), 0.25, 0.06);
    EXPECT_THAT(LoadedScenario(paused).notes(), HasSubstr("left out 301s of pauses"));
}

TEST(LogTimes, PlaceTheComputeUnlessAnIterationIsGivenOrTheyAreTooCoarse)
{
    std::string text;

    for (int second = 10; second < 14; second++)
        text += "10:00:" + std::to_string(second) + ".000 " + logged(9) +
                "10:00:" + std::to_string(second) + ".250 " + logged(2);
    EXPECT_EQ(LoadedScenario(text).steps(),
              "{compute: 750ms} {allreduce: 9B} {compute: 250ms} {allreduce: 2B}");
    EXPECT_EQ(LoadedScenario(text, {.iteration_ns = 4 * SECOND_NS}).steps(),
              "{compute: 3s} {allreduce: 9B} {compute: 1s} {allreduce: 2B}");
    EXPECT_THAT(LoadedScenario(times(9, "[2026-01-05 10:00:00] " + logged(9))).notes(),
                HasSubstr("its times are unused"));
}

TEST(Inspector, ASmallSendShowsNoRateButItsReceiveDoes)
{
    MadeUpJob job(2, 1);

    job.batch(0, {{0, 1, 1000000}});

    const std::string sender = replace_all(job.inspector(0), "time_us\":500", "time_us\":1");

    EXPECT_THAT(LoadedScenario(sender).notes(), HasSubstr("shows no rate"));
    EXPECT_THAT(LoadedScenario(sender + job.inspector(1)).yaml(), HasSubstr("rate: 16Gbps"));
}

TEST(Inspector, GivesTheRateAndIsReadWithoutStartTimesOrItsEnd)
{
    MadeUpJob job(4, 2);
    const size_t pair = job.communicator({0, 2});

    job.allreduce(0, 8000000);
    job.allreduce(pair, 1000000);
    job.allreduce(pair, 2000000);
    job.allreduce(job.communicator({1, 3}), 3000000);

    const std::string plain = job.inspector(0, false);

    EXPECT_DOUBLE_EQ(facts_of(job.inspector(0))["iteration_s"].number(), 0.003);
    EXPECT_THAT(LoadedScenario(plain).yaml(), HasSubstr("rate: 192Gbps"));
    EXPECT_THAT(LoadedScenario(plain).notes(), HasSubstr("NCCL_INSPECTOR_DUMP_VERBOSE=1"));
    expect_sent(LoadedScenario(plain), job.sent);
    expect_sent(LoadedScenario(plain + plain.substr(0, 90)), job.sent);
}

TEST(Inspector, ARecordThatComesTwiceCountsOnce)
{
    const std::string text = read_file(sample("inspector/two-ranks.log"));
    const Json found = facts_of(text + text)["collectives"];

    EXPECT_EQ(found["allreduce"]["count"].number(), 3);
    EXPECT_EQ(found["sendrecv"]["count"].number(), 3);
    EXPECT_THAT(LoadedScenario(text + text).notes(), HasSubstr("skipped 12 records"));
}

// Of rank 0 of 2, on two hosts.
static std::string inspected(int id, const std::string &operation, int sequence, long bytes,
                             long dumped_ms, long started_ms = -1)
{
    const std::string kind = operation == "Send" ? "p2p" : "coll";
    std::ostringstream out;

    out << R"({"header":{"id":"0x)" << id << R"(","rank":0,"n_ranks":2,"nnodes":2},"metadata":{)"
        << R"("inspector_output_format_version":"v4.0","dump_timestamp_us":)"
        << 1000 * dumped_ms + sequence << R"(},"perf":{"p2p_peer":1,")" << kind << R"(":")"
        << operation << R"(",")" << kind << R"(_sn":)" << sequence << ",\"" << kind
        << R"(_msg_size_bytes":)" << bytes;
    if (started_ms >= 0)
        out << R"(,"coll_start_ts":)" << 1000 * started_ms;
    return out.str() + "}}\n";
}

TEST(Inspector, TheIterationIsFittedToTheDumpsThatHoldIt)
{
    for (const auto &[count, interval_ms] : {std::pair{6, 500}, {20, 500}, {40, 5000}}) {
        std::string text;

        for (int i = 0; i < count; i++)
            text += inspected(1, "AllReduce", i, 9000000,
                              (408 * (i + 1) / interval_ms + 1L) * interval_ms);
        EXPECT_NEAR(facts_of(text)["iteration_s"].number(), 0.408, 0.009) << count;
    }
}

TEST(Inspector, ACommunicatorsSendsAreDumpedAfterItsCollectives)
{
    std::string text;
    int next[2] = {0, 0};

    for (const int iterations : {2, 3, 1, 4}) {
        for (int i = 0; i < iterations; i++)
            text += inspected(1, "AllReduce", next[0]++, 9000000, 0);
        for (int i = 0; i < 3 * iterations; i++)
            text += inspected(1, "Send", next[1]++, 2000000, 0);
    }
    expect_sent(LoadedScenario(text), {{{0, 1}, 15e6}, {{1, 0}, 9e6}});
}

// 100 iterations of 96 calls on one communicator and 1 on another, dumped once.
TEST(Inspector, AFullRingHoldsOnlyTheLastIterations)
{
    for (const bool is_verbose : {false, true}) {
        std::string text;

        for (int i = 9600 - 1024; i < 9600; i++)
            text +=
                inspected(1, "AllReduce", i, 1000000, 0, is_verbose ? i / 96 * 100 + i % 96 : -1);
        for (int i = 0; i < 100; i++)
            text += inspected(2, "AllReduce", i, 50000000, 0, is_verbose ? i * 100 + 96 : -1);
        expect_sent(LoadedScenario(text), {{{0, 1}, 146e6}, {{1, 0}, 146e6}});
    }
}

TEST(Inspector, SaysThatItNamesNoRoot)
{
    EXPECT_THAT(LoadedScenario(inspected(1, "Broadcast", 0, 9000, 0)).notes(),
                HasSubstr("names no root"));
}

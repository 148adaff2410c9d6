// `tactus why` on jobs whose true cause of loss is known: real agents and a scheduler, on a made-up
// link.
#include "tests/scheduler/site.h"

#include <numeric>

extern "C" {
#include "model/counters/port.h"
#include "scheduler/recording/attribution_worker.h"
}

// Two hosts of leaf0 each have a peer on a leaf of its own, so jobs meet only on leaf0's uplink.
class Why : public Site
{
protected:
    static constexpr int64_t kStepNs = 2 * MILLISECOND_NS;
    static constexpr double kHostBps = 1e9;

    struct Trainer {
        Job job;
        int64_t compute_ns;
        int64_t late_ns = 0; // its second host takes this much longer
        int64_t ready_ns = 0;
        double left_bytes = 0;
        double took_s = 0;
        int collectives = 0;

        double lost_s() const
        {
            return took_s - collectives * 8.0 * kBytes / kHostBps;
        }
    };

    ~Why() override
    {
        finish();
    }

    void start(double uplink_bps, const std::string &more = "spines: 1")
    {
        options.recorder = recorder_open(recording.c_str(), 1 << 30, nullptr, &error);
        options.attribution_worker = attribution_worker_start(&error);
        ASSERT_TRUE(options.recorder && options.attribution_worker) << error.text;
        start_scheduler("fabric:\n  leaf_spine: {leaves: 3, hosts_per_leaf: 2, host_link: 1Gbps, " +
                        more + ", spine_link: " + std::to_string(uplink_bps / 1e9) + "Gbps}\n");
        port_bps = capacity_bps = uplink_bps;
    }

    void finish()
    {
        stop_scheduler();
        recorder_close(std::exchange(options.recorder, nullptr));
        attribution_worker_stop(std::exchange(options.attribution_worker, nullptr));
    }

    Trainer &add(const std::string &name, int64_t compute_ms, const char *tenant = "1000")
    {
        const bool is_first = trainers.empty();
        const Job job = start_job(name, {is_first ? "h0" : "h1", is_first ? "h2" : "h4"}, tenant);

        return trainers.emplace_back(
            Trainer{job, compute_ms * MILLISECOND_NS, 0, now_ns + kStepNs});
    }

    void start_transfer(const std::string &host, const page_transfer &description)
    {
        transfer = &senders.emplace_back("loader", 0, 1);
        transfer->slot->state = PAGE_SLOT_FREE;
        transfer->slot = page_open_transfer(transfer->page, 1000, &description);
        attach(host, *transfer);
        exchange();
    }

    // Ends the first job, and starts it again under its name.
    void rerun(int64_t compute_ms)
    {
        detach("h0", *trainers[0].job[0]);
        detach("h2", *trainers[0].job[1]);
        trainers.clear();
        train(1);
        add("a", compute_ms);
    }

    // The live scheduler's answer, once it counts so many collectives.
    struct explanation await_answer(struct request request, int collectives)
    {
        request.command = REQUEST_WHY;
        request.job = "a";
        EXPECT_TRUE(eventually([&] {
            const struct message &reply = ask(request);
            return reply.type == MESSAGE_EXPLANATION &&
                   reply.as.explanation.collectives == uint64_t(collectives);
        }));
        return decode(answer).as.explanation;
    }

    double wanted_bps(const Trainer &trainer) const
    {
        double bps = trainer.left_bytes > 0 ? kHostBps : 0;

        for (double cap : {trainer.job[0]->rate_bps(now_ns), trainer.job[0]->limit_bps(now_ns)})
            bps = cap > 0 ? std::min(bps, cap) : bps;
        return bps;
    }

    void advance(Trainer &trainer, double bps)
    {
        const double bytes = std::min(floor(bps / 8 * clock_seconds(kStepNs)), trainer.left_bytes);

        for (Sender *sender : trainer.job)
            sender->send(uint64_t(bytes));
        trainer.left_bytes -= bytes;
        counted_bytes += bytes;
        if (bytes > 0 && trainer.left_bytes == 0) {
            done(trainer.job);
            trainer.took_s += clock_seconds(now_ns - trainer.ready_ns);
            trainer.collectives++;
            trainer.ready_ns = now_ns + trainer.compute_ns;
        }
        if (now_ns == trainer.ready_ns)
            trainer.job[0]->ready(kBytes, 1, now_ns);
        if (now_ns == trainer.ready_ns + trainer.late_ns) {
            trainer.job[1]->ready(kBytes, 0, now_ns);
            trainer.left_bytes = kBytes;
        }
    }

    void scrape()
    {
        const double background_bytes = background_bps / 8;
        const struct port_sample sample = {
            SECOND_NS,
            now_ns,
            {counted_bytes + background_bytes, counted_bytes, NAN, NAN, NAN, NAN},
            port_bps,
            LINK_UP};

        scheduler_take_scraped(scheduler, 0, fabric_find_link(&fabric, "leaf0:spine0"), &sample,
                               3 * SECOND_NS, now_ns);
        counted_bytes = 0;
    }

    // Jobs share evenly what background traffic leaves of the link.
    void train(int seconds)
    {
        for (const int64_t end_ns = now_ns + seconds * SECOND_NS; now_ns < end_ns;) {
            const double moved_bps = moves_in_gaps && trainers[0].left_bytes > 0 ? 0 : transfer_bps;
            const double room_bps = capacity_bps - background_bps - moved_bps;
            std::vector<double> wanted;

            for (const Trainer &trainer : trainers)
                wanted.push_back(wanted_bps(trainer));
            const double sum = std::accumulate(wanted.begin(), wanted.end(), 0.0);
            now_ns += kStepNs;
            for (size_t i = 0; i < wanted.size(); i++)
                advance(trainers[i], std::min(wanted[i], std::max(room_bps / double(wanted.size()),
                                                                  room_bps - (sum - wanted[i]))));
            if (transfer)
                transfer->send(uint64_t(moved_bps * TRANSFER_GOODPUT / 8 * clock_seconds(kStepNs)));
            if (now_ns % SECOND_NS == 0)
                scrape();
            ring();
        }
    }

    Outcome why(std::vector<std::string> words)
    {
        finish();
        words.insert(words.begin(), {kTactus, "why", "--recording", recording});
        return run(words, {"TZ=UTC"});
    }

    Json why_json(std::vector<std::string> words = {"a"})
    {
        words.push_back("--json");
        return Json(why(words).out);
    }

    // The main cause, which must account for this much of the true loss, and no more than all.
    Json expect_cause(const std::string &cause, double part = 0.95)
    {
        const Json answer = why_json();
        const double lost_s = trainers[0].lost_s();

        EXPECT_GT(lost_s, 0.3);
        EXPECT_EQ(answer["collectives"].number(), trainers[0].collectives);
        EXPECT_NEAR(answer["comm_s"].number(), trainers[0].took_s, 1e-3);
        EXPECT_EQ(answer["causes"][0]["cause"].string(), cause) << why({"a"}).out;
        EXPECT_GE(answer["causes"][0]["lost_s"].number(), part * lost_s) << why({"a"}).out;
        EXPECT_LE(answer["causes"][0]["lost_s"].number(), lost_s + 1e-3);
        return answer["causes"][0];
    }

    static void expect_uplink(const Json &cause)
    {
        const Json links = cause["links"];

        ASSERT_GT(links.size(), 0U);
        for (size_t i = 0; i < links.size(); i++)
            EXPECT_THAT(links[i].string(), testing::AnyOf("leaf0:spine0", "spine0:leaf0"));
    }

    const std::string recording = scratch.path("recording");
    std::deque<Trainer> trainers;
    double capacity_bps = 0;
    double port_bps = 0; // what the port says of it
    double background_bps = 0;
    double counted_bytes = 0;
    Sender *transfer = nullptr;
    double transfer_bps = 0;    // on the wire
    bool moves_in_gaps = false; // of the first job
};

class WhyInMode : public Why, public testing::WithParamInterface<mode>
{
protected:
    WhyInMode()
    {
        options.mode = GetParam();
    }
};

INSTANTIATE_TEST_SUITE_P(Each, WhyInMode, testing::Values(MODE_OBSERVE, MODE_ACTIVE),
                         [](const auto &each) { return mode_name(each.param); });

TEST_P(WhyInMode, NamesACompetingJobAndTheLinkWhereTheyMeet)
{
    start(1e9);
    add("a", 50);
    add("b", 20, "1001");
    train(6);

    const Json cause = expect_cause("job", 0.9);
    EXPECT_EQ(cause["job"].string(), "b");
    EXPECT_EQ(cause["tenant"].string(), "1001");
    expect_uplink(cause);
    EXPECT_THAT(why({"a"}).out,
                testing::HasSubstr("Job b (tenant 1001) was sending over leaf0:spine0"));
}

TEST_P(WhyInMode, BlamesASilentlyDegradedLinkAndNotTheJobThatWouldHaveFitted)
{
    start(2e9);
    add("a", 50);
    add("b", 20);
    train(2);
    capacity_bps = 1e9;
    train(8);

    const Json causes = why_json()["causes"];
    double blamed_s = 0;

    for (size_t i = 0; i < causes.size(); i++) {
        EXPECT_NE(causes[i]["cause"].string(), "job");
        if (causes[i]["links"].size() == 0)
            continue;
        EXPECT_THAT(causes[i]["cause"].string(), testing::AnyOf("degraded_link", "suspect_link"));
        expect_uplink(causes[i]);
        blamed_s += causes[i]["lost_s"].number();
    }
    // The holds that rule out slow hosts count as pacing.
    EXPECT_GT(blamed_s, 0.6 * trainers[0].lost_s()) << why({"a"}).out;
    EXPECT_NEAR(causes[0]["rate_bps"].number(), 1e9, 2e8);
    // Only the estimator can be sure, and it needs jobs that obey.
    EXPECT_EQ(causes[0]["guess"].is_true(), GetParam() == MODE_OBSERVE) << why({"a"}).out;
}

TEST_P(WhyInMode, NamesALinkWhosePortHasSlowed)
{
    start(1e9);
    port_bps = capacity_bps = 5e8;
    add("a", 50);
    train(8);

    const Json cause = expect_cause("degraded_link", 0.8);
    expect_uplink(cause);
    EXPECT_EQ(cause["rate_bps"].number(), 5e8);
    EXPECT_THAT(why({"a"}).out, testing::HasSubstr("ran at 500Mbps instead of 1Gbps"));
}

TEST_P(WhyInMode, TellsBackgroundTrafficFromASlowLink)
{
    start(1e9);
    add("a", 50);
    train(2);
    background_bps = 5e8;
    train(6);

    const Json cause = expect_cause("outside_traffic", 0.9);
    EXPECT_EQ(cause["links"].size(), 1U);
    EXPECT_EQ(cause["links"][0].string(), "leaf0:spine0");
    EXPECT_NEAR(cause["rate_bps"].number(), 5e8, 5e7);
}

TEST_F(Why, NamesATransferLiveAndFromTheRecordingOfAllItsBytes)
{
    const struct request request = {
        .command = REQUEST_WHY, .job = "a", .duration_ns = 60 * SECOND_NS};

    options.mode = MODE_OBSERVE;
    start(1e9);
    add("a", 50);
    start_transfer("h1", {.peer = "h4", .is_write = true});
    train(1);
    transfer_bps = 5e8;
    train(4);
    EXPECT_TRUE(eventually([&] {
        const struct message &reply = ask(request);
        const struct explanation &live = reply.as.explanation;

        return reply.type == MESSAGE_EXPLANATION && live.cause_count > 0 &&
               live.causes[0].cause == CAUSE_TRANSFER &&
               live.causes[0].job == std::string("loader");
    }));

    const Json cause = expect_cause("transfer", 0.9);
    const Json summary(run({kTactus, "inspect", recording, "--json"}).out);

    EXPECT_EQ(cause["job"].string(), "loader");
    expect_uplink(cause);
    EXPECT_THAT(why({"a"}).out, testing::HasSubstr("A transfer of job loader (tenant 1000) was"));
    EXPECT_NEAR(summary["transfer_bytes"].number(), double(transfer->slot->counters.sent_bytes),
                2e6);
    EXPECT_LT(read_file(recording).size(), 10000U) << "an even rate needs few records";
}

TEST_F(Why, NamesATransferWithAPeerThatTheFabricLacksOnItsHostsLink)
{
    options.mode = MODE_OBSERVE;
    start(1e9);
    add("a", 50);
    start_transfer("h0", {.peer = "nfs", .is_write = true});
    transfer_bps = 5e8;
    train(4);
    EXPECT_EQ(expect_cause("transfer", 0.9)["links"][0].string(), "h0:leaf0");
}

TEST_F(Why, DoesNotBlameATransferThatMovesOnlyInTheGaps)
{
    options.mode = MODE_OBSERVE;
    start(1e9);
    add("a", 200);
    start_transfer("h1", {.peer = "h4", .is_write = true});
    port_bps = capacity_bps = 5e8;
    moves_in_gaps = true;
    transfer_bps = 5e8;
    train(8);
    expect_cause("degraded_link", 0.75);
}

TEST_F(Why, KeepsToOneRunOfANameLiveAndFromTheRecording)
{
    start(1e9);
    add("a", 50);
    train(3);
    const int first_count = trainers[0].collectives;
    rerun(200);
    train(2);
    const int second_count = trainers[0].collectives;
    trainers.clear();
    train(5);
    await_answer({.duration_ns = 60 * SECOND_NS}, second_count);
    await_answer({.duration_ns = 60 * SECOND_NS, .ago_ns = 10 * SECOND_NS}, first_count);
    EXPECT_EQ(why_json()["collectives"].number(), second_count);
    EXPECT_EQ(why_json({"a#1"})["collectives"].number(), first_count);
}

TEST_F(Why, KeepsAJobWholeThroughAPauseAndItsAgentsRestart)
{
    start(1e9);
    Trainer &a = add("a", 50);
    train(1);
    a.compute_ns = 5 * SECOND_NS;
    train(1);
    for (const char *host : {"h0", "h2"})
        stop_agent(host);
    train(3);
    attach("h0", *a.job[0]);
    attach("h2", *a.job[1]);
    a.compute_ns = 50 * MILLISECOND_NS;
    train(3);
    EXPECT_EQ(why_json()["collectives"].number(), a.collectives);
}

// The rig's scheduler starts at 1100 s, which is 00:18:20.
TEST_F(Why, IsNotShiftedByAStepOfTheWallClock)
{
    start(1e9);
    add("a", 20);
    train(2);
    scheduler_note_time_of_day(scheduler, (1000 + 3600) * SECOND_NS + now_ns, now_ns);
    train(8);
    EXPECT_EQ(
        await_answer({.duration_ns = 2 * SECOND_NS, .ago_ns = 6 * SECOND_NS}, 20).from_unix_ns,
        4703 * SECOND_NS);
    EXPECT_EQ(await_answer({.duration_ns = 2 * SECOND_NS, .at_unix_ns = 4704 * SECOND_NS}, 20)
                  .from_unix_ns,
              4703 * SECOND_NS);
    EXPECT_EQ(why_json({"a", "--at", "01:18:24", "--window", "2s"})["from_unix_s"].number(), 4703);
    EXPECT_EQ(why_json({"a", "--at", "00:18:21", "--window", "2s"})["from_unix_s"].number(), 1100);
}

TEST_F(Why, OnlyGuessesAtAContenderWhereEcmpPathsAreUnknown)
{
    options.mode = MODE_OBSERVE;
    start(1e9, "spines: 2");
    add("a", 50);
    add("b", 20);
    train(4);

    const Json cause = expect_cause("job", 0.85);
    EXPECT_EQ(cause["job"].string(), "b");
    EXPECT_TRUE(cause["guess"].is_true());
    EXPECT_EQ(why_json()["network_is_cause"].string(), "perhaps");
}

TEST_F(Why, NamesAnOperatorsLimit)
{
    start(1e9);
    add("a", 50);
    ask({.command = REQUEST_LIMIT, .job = "a", .rate_bps = 250000000});
    train(4);
    EXPECT_EQ(expect_cause("limit")["rate_bps"].number(), 2.5e8);
}

TEST_F(Why, ClearsTheNetworkWhenComputeIsSlow)
{
    start(2e9);
    add("a", 720);
    add("b", 20);
    train(4);
    EXPECT_EQ(why_json()["network_is_cause"].string(), "no");
    EXPECT_THAT(why({"a"}).out, testing::HasSubstr("The network was not the cause: it cost 0.0% of "
                                                   "those 4s. The job spent 90% of them outside"));
}

TEST_F(Why, ClearsTheNetworkAndNamesTheHostWhenOneIsLate)
{
    options.mode = MODE_OBSERVE;
    start(1e9);
    add("a", 50).late_ns = 100 * MILLISECOND_NS;
    train(4);
    EXPECT_EQ(expect_cause("late_rank")["host"].string(), "h2");
    EXPECT_EQ(why_json()["network_is_cause"].string(), "no");
}

TEST_F(Why, LooksAtTheTimeThatItIsGiven)
{
    start(1e9);
    add("a", 50);
    train(6);
    background_bps = 5e8;
    train(6);
    EXPECT_EQ(why_json({"a", "--at", "3s", "--window", "4s"})["network_is_cause"].string(), "no");
    // The rig's scheduler starts at 00:18:20.
    for (const char *at :
         {"9s", "00:18:29", "1970-01-01T00:18:29Z", "1970-01-01T00:18:29.204Z",
          "1970-01-01 00:18:29 UTC", "1970-01-01T01:18:29+01:00", "23:18:29-0100"}) {
        const Json answer = why_json({"a", "--at", at, "--window", "4s"});

        EXPECT_EQ(answer["from_unix_s"].number(), 1107) << at;
        EXPECT_EQ(answer["to_unix_s"].number(), 1111) << at;
        EXPECT_EQ(answer["causes"][0]["cause"].string(), "outside_traffic") << at;
    }
    EXPECT_THAT(why({"a", "--at", "1h"}).err,
                testing::HasSubstr("begins at 1970-01-01 00:18:20 UTC, around 1970-01-01 01:18:20 "
                                   "UTC: no collective of a"));
}

// As in every file of a long run but the first.
TEST_F(Why, CountsFromTheFirstCollectiveOfARunThatBeganDaysBefore)
{
    const int64_t days_s = 3 * 86400;

    start(1e9);
    now_ns += days_s * SECOND_NS;
    add("a", 50);
    train(6);
    for (const char *at : {"3s", "00:18:23"})
        EXPECT_EQ(why_json({"a", "--at", at, "--window", "2s"})["from_unix_s"].number(),
                  days_s + 1102)
            << at;
}

TEST_F(Why, AnswersByTheSecondThoughTheJobThenPausedForLong)
{
    start(1e9);
    Trainer &a = add("a", 50);
    train(3);
    a.compute_ns = 125 * SECOND_NS;
    train(127);
    EXPECT_EQ(why_json({"a", "--at", "2s", "--window", "2s"})["from_unix_s"].number(), 1101);
}

TEST_F(Why, GivesTheSameAnswerLiveAsFromTheRecording)
{
    const struct request request = {
        .command = REQUEST_WHY, .job = "a", .duration_ns = 60 * SECOND_NS};

    start(1e9);
    add("a", 50);
    add("b", 20);
    train(4);
    const Trainer a = trainers[0];
    trainers.clear();
    train(5);
    // The worker is done with one job's second before it turns to the next job's.
    ASSERT_TRUE(eventually([&] {
        const struct message &reply = ask(request);
        double took_s = reply.as.explanation.solo_s;

        for (size_t i = 0;
             reply.type == MESSAGE_EXPLANATION && i < reply.as.explanation.cause_count; i++)
            took_s += reply.as.explanation.causes[i].lost_s;
        return reply.type == MESSAGE_EXPLANATION && fabs(took_s - a.took_s) < 1e-4;
    }));
    EXPECT_NEAR(job_status("a").slowdown, a.took_s / (a.took_s - a.lost_s()), 1e-3);
    EXPECT_TRUE(job_status("a").has_cause);
    EXPECT_EQ(job_status("a").cause, CAUSE_JOB);

    const struct explanation live = ask(request).as.explanation;
    const Json recorded = why_json()["causes"];
    ASSERT_EQ(recorded.size(), live.cause_count);
    for (size_t i = 0; i < live.cause_count; i++) {
        EXPECT_EQ(recorded[i]["cause"].string(), cause_name(live.causes[i].cause));
        EXPECT_NEAR(recorded[i]["lost_s"].number(), live.causes[i].lost_s, 1e-6);
    }
}

TEST_F(Why, TellsATenantOfItsOwnJobsAndNamesNothingElse)
{
    struct request request = {.command = REQUEST_WHY, .job = "a", .duration_ns = 60 * SECOND_NS};

    start(1e9);
    add("a", 50);
    add("bert", 20, "1001");
    train(6);
    keys[""] = {ROLE_TENANT, "1000"};
    ASSERT_TRUE(eventually([&] {
        pass(100 * MILLISECOND_NS);
        const struct message &reply = ask(request);
        return reply.type == MESSAGE_EXPLANATION && reply.as.explanation.cause_count > 0;
    }));
    EXPECT_EQ(decode(answer).as.explanation.causes[0].cause, CAUSE_JOB);
    for (const char *secret : {"1001", "bert", "leaf"})
        EXPECT_THAT(answer, testing::Not(testing::HasSubstr(secret)));
    request.job = "bert";
    EXPECT_THAT(ask(request).as.reply.text, testing::HasSubstr("nothing is known"));
    request.tenant = "1001";
    EXPECT_THAT(ask(request).as.reply.text, testing::HasSubstr("only the jobs of tenant 1000"));
}

TEST_F(Why, SaysWhatIsWrongWithAQuestion)
{
    start(1e9);
    add("a", 50, "1000");
    add("a", 20, "1001");
    train(1);
    EXPECT_THAT(why({"a"}).err, testing::HasSubstr("give --tenant"));
    EXPECT_EQ(why_json({"a", "--tenant", "1001"})["tenant"].string(), "1001");
    EXPECT_THAT(why({"c"}).err, testing::HasSubstr("nothing is known of a job named c"));
    EXPECT_EQ(why({"c"}).status, 1);
    EXPECT_EQ(why({"a", "--at", "teatime"}).status, 2);
    EXPECT_EQ(why({"a", "--window", "3h"}).status, 2);
    EXPECT_EQ(why({}).status, 2);
    EXPECT_THAT(run({kTactus, "why", "a", scratch.write("notes", "no records in here")}).err,
                testing::HasSubstr("is not a recording"));
}

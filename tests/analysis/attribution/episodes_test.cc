// `tactus why` on a job's health and its past: live, from files, and from files through a
// scheduler.
#include "tests/scheduler/site.h"

#include <csignal>
#include <filesystem>

extern "C" {
#include "analysis/attribution/episodes.h"
#include "analysis/attribution/search.h"
#include "scheduler/recording/attribution_worker.h"
#include "scheduler/recording/search_worker.h"
}

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Records of hosts h0 and h1 on one switch, where a collective takes 8 ms alone.
class Episodes : public Site
{
protected:
    static constexpr int64_t kStartS = 1100; // when the rig's scheduler starts

    struct Who {
        const char *job = "a";
        const char *tenant = "1000";
    };

    ~Episodes() override
    {
        stop_scheduler();
        attribution_worker_stop(options.attribution_worker);
        search_worker_stop(options.search_worker);
    }

    static int64_t ns(double seconds)
    {
        return llround(seconds * 1e9);
    }

    void add(const struct record &record)
    {
        msgpack_sbuffer buffer = {};

        ASSERT_TRUE(record_encode(&record, &buffer));
        records.append(buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
        if (is_live)
            recorder_append(options.attribution_worker->inbox, &record);
    }

    void begin_file(int64_t started_s = kStartS)
    {
        records.clear();
        add({RECORD_START, {.start = {started_s * SECOND_NS, "tactus"}}});
        for (const char *host : {"h0", "h1"})
            add({RECORD_CABLE, {.cable = {host, "backbone", true, false, 0, 1e9}}});
    }

    // Each job has one collective at the start of each second, all on the same links.
    void send(const std::vector<Who> &jobs, int from_s, int to_s, double took_s = 0.008)
    {
        const struct record_flow flow = {"h0", "h1", 0, 0, 1};

        for (const Who &who : jobs) {
            last_pattern++;
            add({RECORD_PATTERN,
                 {.pattern = {last_pattern, who.job, who.tenant, 1, last_pattern, "", 2, 0, 1,
                              &flow, 1, last_pattern}}});
        }
        for (int second = from_s; second < to_s; second++) {
            for (size_t i = 0; i < jobs.size(); i++)
                add({RECORD_COLLECTIVE,
                     {.collective = {last_pattern - i, 1000000, ns(second), ns(second + took_s)}}});
        }
    }

    void find(Who who, double at_s, health_cause cause, double since_s = 0, double cost = 0,
              uint32_t rank = 3)
    {
        const struct health_rank culprit = {rank, "h1", 4211, "0000:3b:00.0"};
        const struct health_connection connection = {{2, "h0", 0, ""}, culprit};
        const struct health_link link = {"backbone:h1"};
        const std::string text = "as of " + std::to_string(int(at_s));
        struct health health = {cause, since_s, cost, text.c_str()};

        if (health_blames_network(cause))
            health = {cause, since_s,     cost, text.c_str(), nullptr, 0, 0,
                      0,     &connection, 1,    &link,        1};
        else if (health_state_of(cause) != HEALTH_OK)
            health = {cause, since_s, cost, text.c_str(), &culprit, 1};
        add({RECORD_HEALTH, {.health = {who.job, who.tenant, ns(at_s), health}}});
    }

    Outcome why(std::vector<std::string> words)
    {
        words.insert(words.begin(),
                     {kTactus, "why", "--recording", scratch.write("file", records)});
        return run(words, {"TZ=UTC"});
    }

    Json why_json(std::vector<std::string> words = {"a"})
    {
        words.push_back("--json");
        return Json(why(words).out);
    }

    // Each as "cause from-to end", in seconds into the recording.
    std::vector<std::string> episodes(const std::vector<std::string> &words = {"a"})
    {
        const Json list = why_json(words)["episodes"];
        std::vector<std::string> lines;

        for (size_t i = 0; i < list.size(); i++)
            lines.push_back(list[i]["cause"].string() + " " +
                            std::to_string(int(list[i]["from_unix_s"].number() - kStartS)) + "-" +
                            std::to_string(int(list[i]["to_unix_s"].number() - kStartS)) + " " +
                            list[i]["end"].string());
        return lines;
    }

    // From now on, records go to this scheduler as its own do.
    void go_live()
    {
        options.attribution_worker = attribution_worker_start(&error);
        start_scheduler();
        is_live = true;
        begin_file();
    }

    // The scheduler's time becomes this, and it has taken in all the records so far.
    void catch_up(double at_s)
    {
        const std::string marker = "marker" + std::to_string(++last_pattern);

        now_ns = 100 * SECOND_NS + ns(at_s);
        find({marker.c_str(), "0"}, at_s, HEALTH_IDLE);
        ASSERT_TRUE(eventually(
            [&] { return store_knows(options.attribution_worker->store, marker.c_str(), ""); }));
    }

    // Valid until the next call on the site.
    const struct message &await(const char *job, double at_s = 0, const char *tenant = "")
    {
        const struct request request = {.command = REQUEST_WHY,
                                        .job = job,
                                        .duration_ns = (at_s ? 10 : 60) * SECOND_NS,
                                        .tenant = tenant,
                                        .at_unix_ns = at_s ? ns(kStartS + at_s) : 0};

        EXPECT_TRUE(eventually([&] {
            now_ns += 10 * MILLISECOND_NS; // for a tenant's quota
            const struct message &reply = ask(request);
            return reply.type != MESSAGE_REPLY || !reply.as.reply.is_too_soon;
        }));
        return decode(answer);
    }

    struct explanation explained(const char *job, double at_s = 0)
    {
        const struct message &reply = await(job, at_s);

        if (reply.type != MESSAGE_EXPLANATION)
            throw std::runtime_error(reply.as.reply.text);
        return reply.as.explanation;
    }

    std::string refusal(const char *job, double at_s = 0, const char *tenant = "")
    {
        const struct message &reply = await(job, at_s, tenant);

        return reply.type == MESSAGE_REPLY ? reply.as.reply.text : "(an answer)";
    }

    const Who a = {"a", "1000"};
    std::string records;
    uint64_t last_pattern = 0;
    bool is_live = false;
};

TEST_F(Episodes, AStallOfAJobWithNoCollectivesIsShownWithItsRank)
{
    begin_file();
    find(a, 25, HEALTH_STOPPED, 5);
    find(a, 35, HEALTH_STOPPED, 15);
    find(a, 36, HEALTH_NO_CAUSE);
    EXPECT_EQ(why({"a"}).out, "Job a (tenant 1000).\n\n"
                              "Stalled at 1970-01-01 00:18:40 UTC, for 16s (stopped).\n"
                              "  as of 35\n"
                              "  rank 3 on h1 (pid 4211, GPU 0000:3b:00.0)\n");

    const Json json = why_json();
    EXPECT_EQ(json["collectives"].number(), 0);
    EXPECT_EQ(json["network_is_cause"].string(), "no");
    EXPECT_EQ(json["episodes"][0]["state"].string(), "stalled");
    EXPECT_EQ(json["episodes"][0]["since_s"].number(), 16);
    EXPECT_EQ(json["episodes"][0]["ranks"][0]["pid"].number(), 4211);
    EXPECT_EQ(why_json({"a", "--at", "2s"})["episodes"].size(), 1U);
    EXPECT_THAT(why({"a", "--at", "1min"}).err, HasSubstr("no stall or straggler"));
}

TEST_F(Episodes, EndWhenTheCauseOrTheCulpritChangesOrTheRecordsStop)
{
    begin_file();
    find(a, 15, HEALTH_LATE_RANK, 5, 0.2);
    find(a, 25, HEALTH_LATE_RANK, 15, 0.1);
    find(a, 30, HEALTH_LATE_RANK, 3, 0.1, 4);
    find(a, 40, HEALTH_STOPPED, 5);
    find(a, 48, HEALTH_GONE, 13);
    find(a, 58, HEALTH_GONE, 23);
    find(a, 500, HEALTH_GONE, 5);
    find(a, 501, HEALTH_NO_CAUSE);
    EXPECT_THAT(episodes(), testing::ElementsAre("late_rank 10-27 ended", "late_rank 27-35 ended",
                                                 "stopped 35-48 ended", "gone 48-58 unknown",
                                                 "gone 495-501 ended"));
    EXPECT_THAT(why({"a"}).out, AllOf(HasSubstr("It lost up to 20% of its time.\n  as of 15"),
                                      HasSubstr("for at least 10s (gone)")));
}

TEST_F(Episodes, OneIsWholeThroughARestartAndBeyondTheWindow)
{
    begin_file();
    send({a}, 0, 5);
    for (int second = 10; second <= 300; second += 10)
        find(a, second, HEALTH_DEAD_LINK, second - 5);
    const std::string first = records;
    begin_file(kStartS + 310);
    find(a, 6, HEALTH_DEAD_LINK, 5);
    find(a, 10, HEALTH_NO_CAUSE);
    for (int i = 0; i < 2 * EPISODES_MAX; i++)
        find(a, 100 + 5 * i, HEALTH_STOPPED, 1, 0, uint32_t(i));
    records = first + records;
    EXPECT_THAT(episodes({"a", "--at", "100s"}), testing::ElementsAre("dead_link 5-320 ended"));
    EXPECT_THAT(why({"a", "--at", "100s"}).out,
                HasSubstr("from rank 2 on h0 to rank 3 on h1 (pid 4211, GPU 0000:3b:00.0)\n"
                          "  over link backbone:h1\n"));
    EXPECT_EQ(why_json({"a", "--at", "3s"})["network_is_cause"].string(), "yes");
    EXPECT_THAT(why({"a", "--at", "3s"}).out, Not(HasSubstr("not the cause")));
}

TEST_F(Episodes, BelongToTheirOwnRunOfAName)
{
    begin_file();
    send({a}, 0, 5);
    find(a, 10, HEALTH_GONE, 5);
    find(a, 12, HEALTH_NO_CAUSE);
    send({a}, 20000, 20005);
    find(a, 20010, HEALTH_MISMATCH, 5);
    EXPECT_THAT(episodes(), testing::ElementsAre("mismatch 20005-20010 unknown"));
    EXPECT_THAT(episodes({"a#1"}), testing::ElementsAre("gone 5-12 ended"));
}

TEST_F(Episodes, ARestartWithinASecondLeavesTheStallWithTheOldRun)
{
    go_live();
    send({a}, 0, 5);
    find(a, 9, HEALTH_GONE, 4);
    add({RECORD_COLLECTIVE, {.collective = {last_pattern, 1000000, ns(5), ns(13)}}});
    send({a}, 13, 14);
    find(a, 13.4, HEALTH_NO_CAUSE);
    for (int second = 14; second < 20; second++)
        add({RECORD_COLLECTIVE,
             {.collective = {last_pattern, 1000000, ns(second), ns(second + 0.009)}}});
    catch_up(30);
    catch_up(31);

    const struct explanation fresh = explained("a");
    EXPECT_EQ(fresh.collectives, 6U);
    EXPECT_EQ(fresh.episode_count, 0U);
    ASSERT_EQ(fresh.cause_count, 1U);
    EXPECT_EQ(fresh.causes[0].rank_count, 0U);
    EXPECT_NEAR(fresh.causes[0].lost_s, 0.006, 1e-4);
    EXPECT_NEAR(explained("a", 10).causes[0].lost_s, 8, 0.1);
}

TEST_F(Episodes, AStallTakesInTheIdleSpellOfTheSameSilence)
{
    begin_file();
    find(a, 14, HEALTH_IDLE, 4);
    find(a, 15, HEALTH_MISMATCH, 5);
    find(a, 20, HEALTH_NO_CAUSE);
    find(a, 104, HEALTH_IDLE, 4);
    find(a, 114, HEALTH_STOPPED, 4);
    find(a, 120, HEALTH_NO_CAUSE);
    EXPECT_THAT(episodes(), testing::ElementsAre("mismatch 10-20 ended", "idle 100-110 ended",
                                                 "stopped 110-120 ended"));
    EXPECT_THAT(episodes({"a", "--at", "2s", "--window", "1s"}),
                testing::ElementsAre("mismatch 10-20 ended"));
}

TEST_F(Episodes, TheCausesSayWhatTheHealthFound)
{
    const struct health_rank rank = {3, "h1", 0, ""};
    const struct health stopped = {HEALTH_STOPPED, 4, 0, "no collective for 4 s; more", &rank, 1};

    begin_file();
    send({a}, 0, 60, 0.108);
    add({RECORD_HEALTH, {.health = {a.job, a.tenant, ns(4), stopped}}});
    find(a, 10, HEALTH_NO_CAUSE);
    find(a, 25, HEALTH_SLOW_LINK, 5, 0.1);
    find(a, 50, HEALTH_NO_CAUSE);
    EXPECT_THAT(why({"a"}).out,
                AllOf(HasSubstr("for 10s (stopped).\n  more\n"),
                      HasSubstr("rank 3 on h1, which was stopped."), HasSubstr("network cost it"),
                      HasSubstr("Its sends were slow or stuck on backbone:h1.")));
    EXPECT_THAT(why({""}).err, HasSubstr("give the name of one job"));
}

TEST_F(Episodes, AFloodOfIdleSpellsPushesOutNoStall)
{
    begin_file();
    find(a, 10, HEALTH_STOPPED, 5);
    for (int i = 0; i < 2 * EPISODES_MAX; i++) {
        find(a, 20 + 10 * i, HEALTH_IDLE, 2);
        find(a, 25 + 10 * i, HEALTH_NO_CAUSE);
    }
    EXPECT_EQ(episodes().size(), size_t(EPISODES_MAX));
    EXPECT_TRUE(why_json()["more_episodes"].is_true());
    EXPECT_THAT(why({"a"}).out, AllOf(HasSubstr("(stopped)"), HasSubstr("--json lists 61 more")));
}

TEST_F(Episodes, OneTenantsFloodStaysInBoundsAndSparesAnothers)
{
    struct episodes table = {.shares = {.capacity = 100000}};
    const struct health health = {HEALTH_STOPPED, 1, 0, "text"};
    const struct job_key victim = job_key_of("a", "1000");

    episodes_take(&table, &victim, &health, ns(10));
    for (int i = 0; i < 2000; i++) {
        const struct job_key key = job_key_of(std::to_string(i).c_str(), "2000");

        episodes_take(&table, &key, &health, ns(20));
    }
    EXPECT_LE(table.shares.used, table.shares.capacity);
    EXPECT_LT(map_count(&table.jobs), 300U);
    EXPECT_TRUE(episodes_of(&table, &victim));
    episodes_expire(&table, ns(15));
    EXPECT_FALSE(episodes_of(&table, &victim));
    episodes_expire(&table, NEVER_NS);
    EXPECT_EQ(table.shares.used, 0U);
}

TEST_F(Episodes, ALateRankIsNamedWhereLinksWouldBeSuspected)
{
    go_live();
    send({a}, 0, 20, 0.108);
    EXPECT_EQ(why_json()["causes"][0]["cause"].string(), "suspect_link");
    find(a, 20, HEALTH_LATE_RANK, 15, 0.1);

    const Json json = why_json();
    ASSERT_EQ(json["causes"].size(), 1U);
    EXPECT_EQ(json["causes"][0]["cause"].string(), "late_rank");
    EXPECT_NEAR(json["causes"][0]["lost_s"].number(), 2, 1e-4);
    EXPECT_EQ(json["causes"][0]["host"].string(), "h1");
    EXPECT_EQ(json["causes"][0]["ranks"][0]["rank"].number(), 3);
    EXPECT_EQ(json["network_is_cause"].string(), "no");
    EXPECT_THAT(why({"a"}).out,
                AllOf(HasSubstr("waited for rank 3 on h1"), Not(HasSubstr("backbone"))));

    struct status_job job = {"a", "1000"};
    msgpack_zone *totals = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    catch_up(25);
    EXPECT_EQ(explained("a").causes[0].ranks[0].rank, 3U);
    store_summarise(options.attribution_worker->store, totals, &job);
    EXPECT_EQ(job.cause, CAUSE_LATE_RANK);
    msgpack_zone_free(totals);
}

TEST_F(Episodes, ARankIsBlamedOnlyForItsOwnTimeAndNotForAContenderOrASlowNic)
{
    begin_file();
    send({a, {"b"}}, 0, 100, 0.116);
    find(a, 35, HEALTH_STOPPED, 5);
    find(a, 40, HEALTH_SLOW_NIC, 0, 0.1);
    find(a, 50, HEALTH_NO_CAUSE);

    const Json causes = why_json({"a", "--window", "100s"})["causes"];
    std::map<std::string, double> lost_s;

    for (size_t i = 0; i < causes.size(); i++)
        lost_s[causes[i]["cause"].string() + " " + causes[i]["links"][0].string()] +=
            causes[i]["lost_s"].number();
    // Each collective loses 8 ms to the other job, and 100 ms to something else. The slow NIC has
    // its own ten seconds, and two more.
    EXPECT_THAT(lost_s,
                testing::ElementsAre(
                    testing::Pair("job h0:backbone", testing::DoubleNear(0.8, 1e-3)),
                    testing::Pair("late_rank ", testing::DoubleNear(1, 1e-3)),
                    testing::Pair("suspect_link backbone:h1", testing::DoubleNear(1.2, 1e-3)),
                    testing::Pair("suspect_link h0:backbone", testing::DoubleNear(7.8, 1e-3))));
}

TEST_F(Episodes, ALiveStallLastsUntilNow)
{
    go_live();
    find(a, 25, HEALTH_NOT_LAUNCHED, 5);
    catch_up(33);

    const struct explanation live = explained("a");
    ASSERT_EQ(live.episode_count, 1U);
    EXPECT_EQ(live.episodes[0].end, EPISODE_ONGOING);
    EXPECT_EQ(live.episodes[0].from_unix_ns, ns(kStartS + 20));
    EXPECT_NEAR(live.episodes[0].health.since_s, 13, 0.1);
    EXPECT_STREQ(live.episodes[0].health.ranks[0].gpu, "0000:3b:00.0");
    EXPECT_EQ(explained("a", 32).episode_count, 1U);
    start_job("b", {"h0", "h1"});
    EXPECT_THAT(refusal("b"), HasSubstr("no stall or straggler is known of b"));
}

TEST_F(Episodes, ANumberFindsTheSlurmJobUnlessAJobHasThatName)
{
    go_live();
    for (const Who &who : {Who{"slurm-12"}, {"slurm-34"}, {"34"}, {"12", "2000"}, {"slurm-x"}})
        find(who, 10, HEALTH_STOPPED, 5);
    catch_up(10);
    EXPECT_EQ(why_json({"12", "--tenant", "1000"})["job"].string(), "slurm-12");
    EXPECT_EQ(why_json({"12#1", "--tenant", "1000"})["job"].string(), "slurm-12");
    EXPECT_EQ(why_json({"34"})["job"].string(), "34");
    EXPECT_THAT(why({"56"}).err, HasSubstr("nothing is known of a job named 56"));
    EXPECT_STREQ(explained("12").job, "12");
    keys[""] = {ROLE_TENANT, "1000"};
    EXPECT_STREQ(explained("12").job, "slurm-12");
    EXPECT_STREQ(explained("34").job, "34");
    EXPECT_THAT(refusal("x"), HasSubstr("nothing is known"));
}

// The scheduler has just started, and earlier ones have left three files, far apart in time.
class Past : public Episodes
{
protected:
    static constexpr int64_t kEarlierS = 100;

    // Tenant 2000 runs these jobs beside tenant 1000's, on the same links.
    void record(const std::vector<const char *> &others = {"bert", "llama"})
    {
        std::vector<Who> jobs;

        for (const char *other : others)
            jobs.push_back({other, "2000"});
        jobs.push_back(a);
        begin_file(kEarlierS);
        send(jobs, 0, 20, 0.008 * double(jobs.size()));
        find(a, 22, HEALTH_DEAD_LINK, 2);
        find(a, 24, HEALTH_NO_CAUSE);
        for (const char *other : others)
            find({other, "2000"}, 25, HEALTH_GONE, 2);
        scratch.write("rec-19700101", records);
        ASSERT_EQ(run({"gzip", "--force", path + "-19700101"}).status, 0);
        begin_file(kEarlierS);
        send({{"slurm-7"}}, 400, 410);
        scratch.write("rec.1", records);
        begin_file(kEarlierS);
        send({{"late"}}, 800, 810);
        scratch.write("rec", records);
    }

    void start(struct search_limits limits = {60 * SECOND_NS, 1 << 20, 0})
    {
        options.search_worker = search_worker_start(path.c_str(), limits, &error);
        go_live();
        keys[""] = {ROLE_TENANT, "1000"};
    }

    static double earlier(double seconds)
    {
        return kEarlierS + seconds - kStartS;
    }

    const std::string path = scratch.path("rec");
};

TEST_F(Past, ATenantIsAnsweredFromWhicheverFileHasItsJob)
{
    record();
    start();
    EXPECT_EQ(explained("a").collectives, 20U);
    EXPECT_EQ(explained("a").episodes[0].from_unix_ns, ns(kEarlierS + 20));
    EXPECT_EQ(explained("a", earlier(10)).from_unix_ns, ns(kEarlierS + 5));
    EXPECT_EQ(explained("a", earlier(10)).episode_count, 0U);
    EXPECT_STREQ(explained("7").job, "slurm-7");
    EXPECT_STREQ(explained("7", earlier(405)).job, "slurm-7");
    EXPECT_EQ(explained("late").collectives, 10U);
    EXPECT_THAT(refusal("a", earlier(200)), HasSubstr("no collective of a"));
}

TEST_F(Past, AnOperatorSeesTheNamesThatATenantDoesNot)
{
    record();
    start();

    const struct explanation own = explained("a");
    ASSERT_EQ(own.cause_count, 1U) << "not even how many other jobs there were";
    EXPECT_EQ(own.causes[0].cause, CAUSE_JOB);
    EXPECT_NEAR(own.causes[0].lost_s, 20 * 0.016, 1e-4);
    EXPECT_EQ(own.episodes[0].health.connections[0].to.rank, 3U);
    const std::string tenants = answer;
    keys.clear();
    EXPECT_EQ(explained("a").cause_count, 2U);
    for (const char *secret : {"2000", "bert", "llama", "backbone"}) {
        EXPECT_THAT(answer, HasSubstr(secret));
        EXPECT_THAT(tenants, Not(HasSubstr(secret)));
    }
}

TEST_F(Past, NoRefusalDependsOnWhatOtherTenantsCallTheirJobs)
{
    const auto refusals = [&] {
        std::vector<std::string> texts;

        for (double at_s : {0.0, earlier(10)}) {
            for (const char *job : {"bert", "9", "bert@2000", "a#1s-9s", "a@1000#1s-9s", "a#2"})
                texts.push_back(refusal(job, at_s));
            texts.push_back(refusal("bert", at_s, "2000"));
        }
        return texts;
    };

    record({"x"});
    start();
    const std::vector<std::string> without = refusals();
    EXPECT_THAT(without, Not(testing::Contains("(an answer)")));
    record({"bert", "slurm-9", "a"});
    find({"bert", "2000"}, 1, HEALTH_STOPPED, 1);
    catch_up(10);
    EXPECT_EQ(refusals(), without);
    EXPECT_STREQ(explained("a").tenant, "1000");
}

TEST_F(Past, OnlyAnOperatorIsToldWhichFileIsDamagedAndOtherFilesStillAnswer)
{
    record();
    // Beyond the first block, which is all that is read to learn when a file begins.
    begin_file(kEarlierS);
    send({a}, 600, 601);
    records += std::string(300000, '\0');
    scratch.write("rec.2", records);
    ASSERT_EQ(run({"gzip", path + ".2"}).status, 0);
    std::filesystem::resize_file(path + ".2.gz", std::filesystem::file_size(path + ".2.gz") - 9);
    scratch.write("rec.3", "not a recording");
    start();
    EXPECT_EQ(refusal("a", earlier(600)),
              "it cannot read its recordings; its log tells an operator why");
    EXPECT_EQ(explained("a", earlier(10)).collectives, 10U);
    keys.clear();
    EXPECT_THAT(refusal("a", earlier(600)), HasSubstr("rec.2.gz"));
}

TEST_F(Past, AQuestionIsGivenUpAtItsBoundOnMemory)
{
    record();
    start({60 * SECOND_NS, 2000, 0});
    EXPECT_THAT(refusal("a"), AllOf(HasSubstr("too much memory"), Not(HasSubstr(path))));
    EXPECT_EQ(explained("late").collectives, 10U);
}

TEST_F(Past, AQuestionIsGivenUpAtItsBoundOnTime)
{
    record();
    start({0, 1 << 20, 0});
    EXPECT_THAT(refusal("a"), HasSubstr("take too long"));
}

TEST_F(Past, OneTenantsFloodHoldsOnePlaceInTheQueue)
{
    struct request request = {.job = "a", .duration_ns = SECOND_NS, .tenant = "1000"};
    struct search_answer found = {};

    record();
    start();
    // Each is another question, and none is ever collected.
    for (request.at_unix_ns = 1; request.at_unix_ns < 1000; request.at_unix_ns++)
        ASSERT_FALSE(search_worker_ask(options.search_worker, "2000", &request, &found));
    request.at_unix_ns = 0;
    request.duration_ns = 60 * SECOND_NS;
    ASSERT_FALSE(search_worker_ask(options.search_worker, "1000", &request, &found));
    ASSERT_TRUE(eventually(
        [&] { return search_worker_ask(options.search_worker, "1000", &request, &found); }));
    EXPECT_EQ(found.explanation.collectives, 20U);
    msgpack_zone_free(found.zone);
    // Had the flood's second question found a place, it would have been answered before that.
    request.at_unix_ns = 2;
    request.duration_ns = SECOND_NS;
    EXPECT_FALSE(search_worker_ask(options.search_worker, "2000", &request, &found));
}

TEST_F(Past, TheCommandWaitsForARealSchedulerWithATenantsKey)
{
    const std::string folder = scratch.path("keys");
    const std::string endpoint = "ipc://" + scratch.path("socket");

    record();
    ASSERT_EQ(run({kTactus, "keygen", folder}).status, 0);
    ASSERT_EQ(run({kTactus, "keygen", folder, "--tenant", "k8s:team"}).status, 0);
    begin_file(kEarlierS);
    find({"slurm-5", "k8s:team"}, 500, HEALTH_SLOW_LINK, 5, 0.3);
    scratch.write("rec.9", records);

    Process daemon(
        {kTactus, "scheduler", "--listen", endpoint, "--keys", folder, "--record", path});
    ASSERT_TRUE(eventually([&] { return daemon.err().find("listening") != std::string::npos; }))
        << daemon.err();
    const Outcome outcome = run(
        {kTactus, "why", "5", "--scheduler", endpoint, "--keys", folder + "/tenant-k8s:team.key"});
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("(slow_link)"), HasSubstr("to rank 3 on h1"),
                                   Not(HasSubstr("backbone"))))
        << outcome.err;
    daemon.signal(SIGTERM);
    EXPECT_EQ(daemon.wait().status, 0);
}

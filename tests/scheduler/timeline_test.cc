// A job's timeline, from its pages to the trace that `tactus why --timeline` prints.
#include "tests/scheduler/site.h"

extern "C" {
#include "agent/process.h"
#include "cli/timeline_trace.h"
}

using testing::ElementsAre;
using testing::HasSubstr;

class Timeline : public Site
{
protected:
    struct Slice {
        std::string name;
        double from_us;
        double length_us;
    };

    void SetUp() override
    {
        start_scheduler();
    }

    void TearDown() override
    {
        msgpack_zone_free(kept);
    }

    void launch(const Job &job, uint64_t bytes = 1000000)
    {
        for (Sender *sender : job)
            sender->launch(bytes, now_ns);
    }

    void request(const char *job, const char *tenant = "")
    {
        answers.clear();
        ask({.command = REQUEST_TIMELINE, .job = job, .tenant = tenant});
    }

    std::string refusal(const char *job, const char *tenant = "")
    {
        request(job, tenant);
        return decode(answers.at(0)).type == MESSAGE_REPLY ? decode(answers[0]).as.reply.text : "";
    }

    // Waits for the last part, and joins the parts.
    void gather()
    {
        for (int i = 0; i < 2000 && !decode(answer).as.timeline.is_last; i++)
            pass(MILLISECOND_NS);
        tracks.clear();
        for (size_t i = 0; i < answers.size(); i++) {
            timeline_part part;

            ASSERT_EQ(decode(answers[i]).type, MESSAGE_TIMELINE);
            ASSERT_TRUE(timeline_part_copy(&decode(answers[i]).as.timeline, kept, &part));
            ASSERT_EQ(part.number, i);
            ASSERT_EQ(part.is_last, i + 1 == answers.size());
            head = i == 0 ? part : head;
            tracks.insert(tracks.end(), part.tracks, part.tracks + part.track_count);
        }
    }

    // Sets `slices`, by "process/thread", and `notes`.
    void draw(const char *job)
    {
        request(job);
        gather();

        FILE *out = fopen(scratch.path("trace").c_str(), "w");
        FILE *err = fopen(scratch.path("notes").c_str(), "w");

        EXPECT_TRUE(timeline_trace_write(&head, tracks.data(), tracks.size(), out, err, &error));
        fclose(out);
        fclose(err);
        notes = read_file(scratch.path("notes"));

        const Json events = Json(read_file(scratch.path("trace")))["traceEvents"];
        std::map<double, std::string> names;

        slices.clear();
        for (size_t i = 0; i < events.size(); i++) {
            const Json event = events[i];
            const std::string name = event["name"].string();

            if (name == "process_name" || name == "thread_name")
                names[event["tid"].number()] = event["args"]["name"].string();
            if (event["ph"].string() == "X")
                slices[names[event["pid"].number()] + "/" + names[event["tid"].number()]].push_back(
                    {name, event["ts"].number(), event["dur"].number()});
        }
    }

    // Rank 1 of three stops launching, after a start that is long enough to be over.
    Job stall()
    {
        const Job job = start_job("a", {"h0", "h1", "h2"});

        for (int i = 0; i < 12; i++) {
            launch(job);
            for (Sender *sender : job)
                sender->count(1000000);
            pass(500 * MILLISECOND_NS);
        }
        launch({job[0], job[2]});
        for (int i = 0; i < 60 && job_status("a").health.cause != HEALTH_NOT_LAUNCHED; i++)
            pass(SECOND_NS);
        return job;
    }

    // A report as only a changed agent would send it, or one of a job that is too large to play.
    void say(uint64_t session, struct report report)
    {
        const std::string host = "big" + std::to_string(session);

        report.session = session;
        report.serial = ++serial;
        report.host = host.c_str();
        report.stamp_ns = now_ns - 50 * SECOND_NS + int64_t(session % 7) * SECOND_NS;
        scheduler_inbox.emplace_back(host, encode({MESSAGE_REPORT, {.report = report}}));
    }

    void describe(uint64_t session, uint32_t first, uint32_t count, uint32_t size)
    {
        std::vector<report_rank> ranks;

        for (uint32_t i = 0; i < count; i++)
            ranks.push_back({first + i});

        const report_member member = {1, "big", "1000", 1, size, 0, 1, ranks.data(), count};

        say(session, {.is_snapshot = true, .members = &member, .member_count = 1});
    }

    msgpack_zone *kept = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    timeline_part head = {};
    std::vector<timeline_track> tracks;
    std::map<std::string, std::vector<Slice>> slices;
    std::string notes;
    uint64_t serial = 0;
};

TEST_F(Timeline, ASliceLastsUntilItsRanksNextLaunch)
{
    const Job job = start_job("a", {"h0", "h1"});

    launch({job[0]});
    pass(3 * MILLISECOND_NS);
    launch({job[1]});
    pass(20 * MILLISECOND_NS);
    launch(job, 2000000);
    pass(5 * MILLISECOND_NS);
    draw("a");

    const auto &first = slices["h0/rank 0, comm 1 (0 of 2)"];
    const auto &second = slices["h1/rank 1, comm 1 (1 of 2)"];

    ASSERT_EQ(first.size(), 2U);
    ASSERT_EQ(second.size(), 2U);
    EXPECT_EQ(first[0].name, "allreduce #1, 1MB");
    EXPECT_EQ(first[1].name, "allreduce #2, 2MB (latest)");
    EXPECT_THAT((std::vector{first[0].from_us, first[0].length_us, second[0].from_us,
                             second[1].from_us, second[1].length_us}),
                ElementsAre(0, 23000, 3000, 23000, 5000));
    EXPECT_EQ(notes, "");
}

TEST_F(Timeline, ARankHasItsNumberInTheLargestCommunicatorOnEveryTrack)
{
    const Job job = start_job("a", {"h0", "h1", "h2"});

    page_open_slot(job[2]->page, 7, 0, 2, 0);
    page_open_slot(job[2]->page, 8, 0, 1, 0);
    ring();
    draw("a");
    EXPECT_EQ(slices["h2/rank 2, comm 2 (0 of 2)"].at(0).name, "no launch is known");
    EXPECT_EQ(tracks.size(), 4U) << "a rank that is alone has no track";
}

TEST_F(Timeline, KeepsTheLatestLaunchesAndOrdersTimesThatMakeNoSense)
{
    const Job job = start_job("a", {"h0", ""});

    for (int i = 0; i < 1000; i++)
        job[0]->launch(8, i % 3 == 0 ? INT64_MAX : i % 3 == 1 ? INT64_MIN : now_ns - i);
    draw("a");

    const auto &all = slices["h0/rank 0, comm 1 (0 of 2)"];

    ASSERT_EQ(all.size(), 255U);
    EXPECT_THAT(all[0].name, HasSubstr("#746,"));
    for (size_t i = 1; i < all.size(); i++)
        ASSERT_EQ(all[i].from_us, all[i - 1].from_us + all[i - 1].length_us);
}

TEST_F(Timeline, MarksTheCulpritOfAStall)
{
    stall();
    draw("a");
    EXPECT_THAT(slices["job a of tenant 1000/health"].at(0).name, HasSubstr("stalled: "));
    EXPECT_EQ(slices["h1 (CULPRIT)/CULPRIT rank 1, comm 1 (1 of 3)"].size(), 12U);
    EXPECT_EQ(slices["h2/rank 2, comm 1 (2 of 3)"].size(), 13U);
    pass(SECOND_NS);
    EXPECT_EQ(job_status("a").health.cause, HEALTH_NOT_LAUNCHED);
}

TEST_F(Timeline, NamesACulpritWhoseProcessHasEnded)
{
    Sender *culprit = stall()[1];

    agents["h1"].processes[culprit]->has_ended = true;
    detach("h1", *culprit);
    for (int i = 0; i < 60 && job_status("a").health.cause != HEALTH_GONE; i++)
        pass(SECOND_NS);
    draw("a");
    EXPECT_THAT(slices["job a of tenant 1000/CULPRIT rank 1 on h1"].at(0).name,
                HasSubstr("its process has ended"));
    EXPECT_THAT(notes, HasSubstr("have ended or are not reported: 1"));
}

TEST_F(Timeline, SaysThatASilentAgentsRanksAreUnknown)
{
    launch(start_job("a", {"h0", "h1"}));
    agents["h1"].is_frozen = true;
    for (const char *host : {"h1", "hosts whose agents have gone"}) {
        draw("a");
        EXPECT_THAT(slices[host + std::string("/comm 1 (1 of 2)")].at(0).name,
                    HasSubstr("unknown"));
        EXPECT_EQ(slices["h0/rank 0, comm 1 (0 of 2)"].size(), 1U);
        EXPECT_THAT(notes, HasSubstr("did not answer: 1"));
        pass(12 * SECOND_NS);
    }
}

TEST_F(Timeline, ATenantGetsOnlyItsOwnJob)
{
    launch(start_job("slurm-12", {"h0", ""}, "1000"), 1000);
    launch(start_job("slurm-12", {"h0", ""}, "2000"), 2000);
    start_job("secret", {"h0", ""}, "1000");
    EXPECT_THAT(refusal("12"), HasSubstr("give --tenant"));
    EXPECT_EQ(refusal("12", "1000"), "");
    gather();
    keys[""] = {ROLE_AGENT};
    EXPECT_NE(refusal("secret"), "");
    keys[""] = {ROLE_TENANT, "2000"};
    EXPECT_THAT(refusal("secret"), HasSubstr("no job named secret is running"));
    EXPECT_THAT(refusal("12", "1000"), HasSubstr("only the jobs of tenant 2000"));
    request("12");
    gather();
    ASSERT_EQ(tracks.size(), 1U);
    ASSERT_EQ(tracks[0].report.launch_list_count, 1U);
    EXPECT_EQ(launch_bytes(tracks[0].report.launches[0].shape), 2000U);
}

TEST_F(Timeline, TenantsLeaveRoomForEachOtherAndForOperators)
{
    std::vector<std::string> refusals;

    for (int i = 0; i < 7; i++)
        start_job("a", {"h0", ""}, std::to_string(i).c_str());
    agents["h0"].is_frozen = true;
    for (const char *tenant : {"0", "0", "1", "2", "3", "4", "5", "6"}) {
        keys[""] = {ROLE_TENANT};
        name_copy(keys[""].name, tenant);
        refusals.push_back(refusal("a"));
    }
    EXPECT_THAT(refusals, ElementsAre("", HasSubstr("one timeline at a time"), "", "", "", "", "",
                                      HasSubstr("busy")));
    keys[""] = {ROLE_OPERATOR};
    EXPECT_EQ(refusal("a", "6"), "");
}

TEST_F(Timeline, ATenantsTimelinesCountAgainstItsQuota)
{
    describe(100, 0, 1024, 1024);
    exchange();
    keys[""] = {ROLE_TENANT, "1000"};

    const report_track track = {.member = 1};
    int count = 0;

    for (; count < 100 && refusal("big").empty(); count++) {
        pass(10 * MILLISECOND_NS);
        say(100, {.tracks = &track, .track_count = 1});
        exchange();
    }
    EXPECT_THAT(count, testing::AllOf(testing::Gt(1), testing::Lt(10)));
    EXPECT_THAT(refusal("big"), HasSubstr("too often"));
}

// The hosts' clocks are seconds apart, and each says more than it was asked for.
TEST_F(Timeline, ALargeJobGetsFewerLaunchesInSmallParts)
{
    constexpr uint32_t kRanks = 16384, kHosts = 256, kEach = kRanks / kHosts;
    const std::vector<report_launch> launches(20, {launch_shape(COLLECTIVE_ALLREDUCE, 8), 1000});

    for (uint32_t host = 0; host < kHosts; host++)
        describe(100 + host, host * kEach, kEach, kRanks);
    exchange();
    request("big");
    pass(500 * MILLISECOND_NS);
    for (uint32_t host = 0; host < kHosts; host++) {
        std::vector<report_track> own;

        for (uint32_t i = 0; i < kEach + 3; i++)
            own.push_back({1, i + 1, host * kEach + i % kEach, 0, "", 99, launches.data(), 20});
        say(100 + host, {.tracks = own.data(), .track_count = own.size()});
    }
    exchange();
    gather();
    EXPECT_EQ(head.max_launches, 16U);
    ASSERT_EQ(tracks.size(), kRanks);
    for (const timeline_track &track : tracks) {
        ASSERT_EQ(track.report.launch_list_count, 16U);
        ASSERT_EQ(track.read_ns, now_ns);
    }
    EXPECT_LT(answers.size(), 64U);
    for (const std::string &part : answers)
        EXPECT_LT(part.size(), 300000U);
}

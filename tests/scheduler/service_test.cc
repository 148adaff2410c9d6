// The real daemons, over real sockets.
#include "tests/support/sender.h"

#include <csignal>
#include <list>
#include <msgpack.h>
#include <optional>
#include <zmq.h>

extern "C" {
#include "common/gate/doorbell.h"
#include "common/rpc/channel.h"
#include "common/rpc/control.h"
}

class Service : public testing::Test
{
protected:
    ~Service() override
    {
        close(doorbell);
    }

    void start_scheduler()
    {
        scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint});
        ASSERT_TRUE(eventually([&] { return status().exists(); }));
    }

    void start_agent(const std::string &schedulers)
    {
        struct error error;

        agent.emplace(std::vector<std::string>{kTactus, "agent", "--scheduler", schedulers,
                                               "--socket", socket, "--host", "h0", "--release-file",
                                               scratch.path("release")});
        close(doorbell);
        ASSERT_TRUE(eventually(
            [&] { return (doorbell = doorbell_connect(socket.c_str(), sender.fd, &error)) >= 0; }));
    }

    Json status() const
    {
        return Json(run({kTactus, "status", "--scheduler", endpoint, "--json"}).out);
    }

    bool shows_job() const
    {
        return eventually(
            [&] { return status()["jobs"].find("name", "a")["hosts"].number() == 1; });
    }

    int limit(const std::string &rate) const
    {
        return run({kTactus, "ctl", "--scheduler", endpoint, "limit", "a", rate}).status;
    }

    bool comes_to_be_limited_to(double bps) const
    {
        return eventually([&] { return sender.limit_bps(clock_now_ns()) == bps; });
    }

    Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    const std::string socket = scratch.path("run/agent");
    Sender sender{"a", 0, 1};
    int doorbell = -1;
    std::optional<Process> scheduler;
    std::optional<Process> agent;
};

TEST_F(Service, AnAgentStaysWithTheStandbyWhileTheFirstSchedulerHangs)
{
    const std::string preferred = "ipc://" + scratch.path("preferred");
    // Like a scheduler whose loop is stuck, it accepts connections and answers nothing.
    channel hung = {};
    peer caller;
    message received;
    struct error error;
    int ping_count = 0;

    ASSERT_TRUE(channel_listen(&hung, preferred.c_str(), &error)) << error.text;
    start_scheduler();
    start_agent(preferred + "," + endpoint);
    EXPECT_TRUE(eventually([&] {
        while (channel_receive(&hung, &caller, &received, &error) == CHANNEL_MESSAGE)
            ping_count += received.type == MESSAGE_REQUEST;
        return ping_count >= 2;
    }));
    EXPECT_THAT(agent->err(), testing::Not(testing::HasSubstr("is back")));
    EXPECT_TRUE(shows_job());
    channel_close(&hung);

    const Process first({kTactus, "scheduler", "--listen", preferred});

    EXPECT_TRUE(
        eventually([&] { return agent->err().find(preferred + " answers") != std::string::npos; }));
}

TEST_F(Service, WhyPrintsATimeline)
{
    const auto why = [&](std::vector<std::string> words) {
        words.insert(words.begin(), {kTactus, "why", "--timeline", "--scheduler", endpoint});
        return run(words);
    };

    start_scheduler();
    start_agent(endpoint);
    ASSERT_TRUE(shows_job());
    EXPECT_THAT(why({"a"}).err, testing::HasSubstr("no communicator of several ranks"));
    sender.slot = page_open_slot(sender.page, 2, 0, 2, 0);
    sender.launch(4096, clock_now_ns());
    EXPECT_TRUE(eventually([&] {
        const Json events = Json(why({"a"}).out)["traceEvents"];

        return events.size() > 0 && events[events.size() - 1]["args"]["bytes"].number() == 4096;
    }));
    EXPECT_THAT(why({"b"}).err, testing::HasSubstr("no job named b is running"));
    EXPECT_EQ(why({"a", "--at", "5s"}).status, 2);
}

// A bare socket, standing in for an agent or a scheduler of the release before.
class OtherRelease : public Service
{
protected:
    ~OtherRelease() override
    {
        zmq_close(bare);
        zmq_ctx_term(context);
    }

    void open(int type)
    {
        const int linger_ms = 0;

        bare = zmq_socket(context, type);
        zmq_setsockopt(bare, ZMQ_LINGER, &linger_ms, sizeof linger_ms);
    }

    // Empty where nothing has come.
    std::string receive() const
    {
        char bytes[4096];
        const int length = zmq_recv(bare, bytes, sizeof bytes, ZMQ_DONTWAIT);

        return {bytes, std::min(size_t(std::max(length, 0)), sizeof bytes)};
    }

    // A current message, with the version before this one.
    void send(const message &current) const
    {
        msgpack_sbuffer buffer = {};

        ASSERT_TRUE(message_encode(&current, &buffer));
        std::string bytes(buffer.data, buffer.size);

        msgpack_sbuffer_destroy(&buffer);
        bytes[bytes.rfind("\xa1v") + 2] = MESSAGE_VERSION - 1;
        zmq_send(bare, bytes.data(), bytes.size(), 0);
    }

    void *context = zmq_ctx_new();
    void *bare = nullptr;
};

TEST_F(OtherRelease, ASchedulerRefusesItsAgentAndSaysWhy)
{
    std::string answer;

    start_scheduler();
    open(ZMQ_DEALER);
    ASSERT_EQ(zmq_connect(bare, endpoint.c_str()), 0);
    send({MESSAGE_REPORT, {.report = {.session = 1, .serial = 1, .host = "h0"}}});
    ASSERT_TRUE(eventually([&] { return !(answer = receive()).empty(); }));
    EXPECT_THAT(answer, testing::HasSubstr("another release"));
    EXPECT_THAT(scheduler->err(), testing::HasSubstr("another release"));
    EXPECT_EQ(status()["agents"].number(), 0);
}

TEST_F(OtherRelease, AnAgentObeysNoneOfItsSchedulersOrders)
{
    const job_limit limit = {"a", 5000000};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    message heard;
    struct error error;

    open(ZMQ_ROUTER);
    ASSERT_EQ(zmq_bind(bare, endpoint.c_str()), 0);
    start_agent(endpoint);
    EXPECT_TRUE(eventually([&] {
        const std::string caller = receive();
        const std::string bytes = caller.empty() ? "" : receive();

        if (!caller.empty() &&
            message_decode(bytes.data(), bytes.size(), zone, &heard, &error) == CODEC_DECODED) {
            zmq_send(bare, caller.data(), caller.size(), ZMQ_SNDMORE);
            send({MESSAGE_ORDERS,
                  {.orders = {.session = heard.as.report.session,
                              .stamp_ns = heard.as.report.stamp_ns,
                              .serial = 1,
                              .limits = &limit,
                              .limit_count = 1}}});
        }
        return agent->err().find("another release") != std::string::npos;
    }));
    EXPECT_EQ(sender.page->limit.standing_bps, uint64_t{GATE_FREE});
    msgpack_zone_free(zone);
}

TEST_F(Service, AnAgentThatStartsCarriesALiftFromTheStandby)
{
    const std::string other = "ipc://" + scratch.path("standby");
    const Process standby({kTactus, "scheduler", "--listen", other});
    const std::vector<std::string> ctl = {kTactus, "ctl", "--scheduler", other, "limit", "a"};
    const auto tell_standby = [&](std::vector<std::string> words) {
        words.insert(words.begin(), ctl.begin(), ctl.end());
        return run(words);
    };

    start_scheduler();
    ASSERT_EQ(limit("1Gbps"), 0);
    ASSERT_EQ(tell_standby({"off", "--tenant", std::to_string(geteuid())}).status, 0);
    // A busy machine may keep the standby from answering within one visit.
    EXPECT_TRUE(eventually([&] {
        start_agent(endpoint + "," + other);
        return shows_job() && status()["jobs"][0]["limit_bps"].number() != 1e9;
    }));
    EXPECT_THAT(tell_standby({"5Gbps"}).err, testing::ContainsRegex("a standby.*--tenant"));
}

TEST_F(Service, AStandbyThatReturnsBringsTheLiftInItsStateToThePrimary)
{
    const std::string other = "ipc://" + scratch.path("standby");
    const std::vector<std::string> words = {kTactus, "scheduler", "--listen",
                                            other,   "--state",   scratch.path("state")};
    std::optional<Process> standby(words);

    start_scheduler();
    ASSERT_EQ(limit("1Gbps"), 0);
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", other, "limit", "a", "off"}).status, 0);
    standby.reset();
    start_agent(endpoint + "," + other);
    ASSERT_TRUE(comes_to_be_limited_to(1e9));
    standby.emplace(words);
    EXPECT_TRUE(comes_to_be_limited_to(0));
}

TEST_F(Service, AStandbyFollowsThePrimarysSettingsAndItsOwnModeOverrulesNone)
{
    const std::string other = "ipc://" + scratch.path("standby");
    const Process standby({kTactus, "scheduler", "--listen", other});
    const auto standby_comes_to_hold = [&](size_t count) {
        return eventually([&] {
            const Json answer(run({kTactus, "status", "--scheduler", other, "--json"}).out);

            return answer.exists() && answer["waiting_settings"].size() == count;
        });
    };

    scheduler.emplace(
        std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint, "--mode", "observe"});
    start_agent(endpoint + "," + other);
    ASSERT_TRUE(shows_job());
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", endpoint, "mode", "active"}).status, 0);
    ASSERT_EQ(limit("1Gbps"), 0);
    EXPECT_TRUE(standby_comes_to_hold(1));
    ASSERT_EQ(limit("off"), 0);
    EXPECT_TRUE(standby_comes_to_hold(0));
    EXPECT_EQ(status()["mode"].string(), "active");
}

TEST_F(Service, CarriesCountsUpAndALimitDown)
{
    start_agent(endpoint);
    start_scheduler();
    sender.count(8);
    EXPECT_TRUE(eventually([&] { return status()["jobs"][0]["collectives"].number() == 1; }));
    EXPECT_EQ(status()["jobs"][0]["tenant"].string(), std::to_string(getuid()));
    ASSERT_EQ(limit("250Mbps"), 0);
    EXPECT_TRUE(comes_to_be_limited_to(250e6));
    EXPECT_THAT(run({kTactus, "status", "--scheduler", endpoint}).out,
                testing::HasSubstr("limited to 250Mbps"));
    ASSERT_EQ(limit("off"), 0);
    EXPECT_TRUE(comes_to_be_limited_to(0));
}

TEST_F(Service, EachDaemonStartsAgainAfterAKillAndStopsCleanly)
{
    start_scheduler();
    start_agent(endpoint);
    ASSERT_TRUE(shows_job());
    start_scheduler();
    ASSERT_TRUE(shows_job());
    start_agent(endpoint);
    ASSERT_EQ(limit("1Gbps"), 0);
    EXPECT_TRUE(comes_to_be_limited_to(1e9));

    agent->signal(SIGTERM);
    scheduler->signal(SIGINT);
    EXPECT_EQ(agent->wait().status, 0);
    EXPECT_EQ(scheduler->wait().status, 0);
    EXPECT_TRUE(gate_is_open(&sender.page->limit));
    EXPECT_NE(access(socket.c_str(), F_OK), 0);
}

TEST_F(Service, AnAgentMovesOnToTheSchedulerThatAnswersAndReturnsToTheFirst)
{
    const std::string preferred = "ipc://" + scratch.path("preferred");

    start_scheduler();
    start_agent(preferred + "," + endpoint);
    ASSERT_TRUE(shows_job());
    ASSERT_EQ(limit("1Gbps"), 0);
    ASSERT_TRUE(comes_to_be_limited_to(1e9));

    const Process revived({kTactus, "scheduler", "--listen", preferred});
    EXPECT_TRUE(eventually([&] {
        return Json(run({kTactus, "status", "--scheduler", preferred, "--json"})
                        .out)["jobs"][0]["limit_bps"]
                   .number() == 1e9;
    }));
}

TEST_F(Service, ACommandTakesTheAgentsListAndAsksTheFirstThatAnswers)
{
    const std::string list = "ipc://" + scratch.path("dead") + "," + endpoint;

    start_scheduler();
    EXPECT_EQ(run({kTactus, "ctl", "mode", "observe"}, {"TACTUS_SCHEDULER=" + list}).status, 0);
    EXPECT_EQ(status()["mode"].string(), "observe");
}

TEST_F(Service, TheLogGivesTheModeThatIsInForce)
{
    const std::vector<std::string> words = {
        kTactus,  "scheduler", "--listen", endpoint,
        "--mode", "observe",   "--state",  scratch.path("state")};

    scheduler.emplace(words);
    ASSERT_TRUE(eventually([&] {
        return run({kTactus, "ctl", "--scheduler", endpoint, "mode", "active"}).status == 0;
    }));
    scheduler.emplace(words);
    ASSERT_TRUE(eventually([&] { return status().exists(); }));
    EXPECT_THAT(scheduler->err(), testing::HasSubstr("in the mode active"));
}

TEST_F(Service, StatusShowsTenantsAgentsAndSettingsThatWait)
{
    start_scheduler();
    start_agent(endpoint);
    ASSERT_TRUE(shows_job());
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", endpoint, "limit", "later", "1Gbps", "--tenant",
                   "k8s:vision"})
                  .status,
              0);

    const std::string text = run({kTactus, "status", "--scheduler", endpoint}).out;
    const Json json = status();

    EXPECT_THAT(text, testing::ContainsRegex("TENANT.*\na +" + std::to_string(geteuid()) + " +1 "));
    EXPECT_THAT(text, testing::ContainsRegex("WAITING.*\nlater +k8s:vision +- +1Gbps\n"));
    EXPECT_THAT(text, testing::ContainsRegex("AGENT.*\nh0 +1 "));
    EXPECT_EQ(json["tenants"][0]["running_jobs"].number(), 1);
    EXPECT_EQ(json["agent_list"][0]["host"].string(), "h0");
    EXPECT_EQ(json["waiting_settings"].find("tenant", "k8s:vision")["limit_bps"].number(), 1e9);
}

TEST_F(Service, PlainStatusPutsRunningJobsFirstAndCutsLongListsShort)
{
    std::list<Sender> ended;
    struct error error;
    const char *remark;

    start_scheduler();
    start_agent(endpoint);

    struct control *control = control_open(endpoint.c_str(), nullptr, &error);
    std::vector<int> doorbells;

    for (int i = 0; i < 40; i++) {
        const std::string name = "A" + std::to_string(i);
        const request request = {
            .command = REQUEST_LIMIT, .job = name.c_str(), .rate_bps = 5000000};

        EXPECT_TRUE(control_tell(control, &request, &remark, &error)) << error.text;
        doorbells.push_back(
            doorbell_connect(socket.c_str(), ended.emplace_back(name, 0, 1).fd, &error));
    }
    control_close(control);
    EXPECT_TRUE(eventually([&] { return status()["jobs"].size() == 41; }));
    for (const int each : doorbells)
        close(each);
    ASSERT_TRUE(eventually([&] { return status()["waiting_settings"].size() == 40; }));
    EXPECT_THAT(run({kTactus, "status", "--scheduler", endpoint}).out,
                testing::ContainsRegex("STATE\na [^\n]*\n(A[^\n]*\n){16}and 24 more that have ended"
                                       ".*LIMIT\n(A[^\n]*\n){32}and 8 more"));
}

TEST_F(Service, AFileReleasesAHostsJobs)
{
    start_scheduler();
    start_agent(endpoint);
    ASSERT_EQ(limit("1Gbps"), 0);
    ASSERT_TRUE(comes_to_be_limited_to(1e9));
    scratch.write("release", "");
    EXPECT_TRUE(eventually([&] { return agent->err().find("run free") != std::string::npos; }));
    EXPECT_TRUE(comes_to_be_limited_to(0));
    unlink(scratch.path("release").c_str());
    EXPECT_TRUE(comes_to_be_limited_to(1e9));
}

TEST_F(Service, AConfigFileHoldsWhatTheFlagsDoAndFlagsWin)
{
    const std::string path = scratch.write(
        "config.yaml",
        "listen: " + endpoint +
            "\npolicy: fifo\nmode: observe\nweights: {root: 2, 1234: 0.5}\ninsecure: false\n");

    scheduler.emplace(
        std::vector<std::string>{kTactus, "scheduler", "--config", path, "--mode", "shadow"});
    EXPECT_TRUE(eventually([&] { return status()["policy"].string() == "fifo"; }));
    EXPECT_EQ(status()["mode"].string(), "shadow");
}

TEST_F(Service, AConfigFileMayBeAsATemplateWritesIt)
{
    const std::string path = scratch.write("config.yaml", "---\nlisten: '" + endpoint +
                                                              "'\nweights: {}\ninsecure: False\n");

    scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--config", path});
    EXPECT_TRUE(eventually([&] { return status().exists(); })) << scheduler->err();
}

TEST_F(Service, ABadConfigFileIsNamedWithItsLine)
{
    for (const auto &[line, cause] :
         {std::pair{"polcy: fair", "unknown key \"polcy\""},
          {"record-size: 5", "record-size: \"5\" has no unit"},
          {"insecure: perhaps", "insecure is true or false"},
          {"record: null", "\"record\" has no value"},
          {"state: ~", "\"state\" has no value"},
          {"weights: {root: 1, 0: 2}", "weights: tenant 0 is given twice"},
          {"listen: x", "\"listen\" is given twice"}}) {
        const std::string path =
            scratch.write("config.yaml", "listen: " + endpoint + "\n" + line + "\n");
        const Outcome outcome = run({kTactus, "scheduler", "--config", path});

        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, testing::HasSubstr(path + ":2: " + cause));
    }
}

TEST_F(Service, AnInterruptedAbTestReportsWhatItHasAndPutsTheModeBack)
{
    start_scheduler();
    start_agent(endpoint);
    ASSERT_TRUE(shows_job());
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", endpoint, "mode", "shadow"}).status, 0);

    Process trial({kTactus, "ctl", "--scheduler", endpoint, "trial", "--json"});
    ASSERT_TRUE(eventually([&] { return status()["mode"].string() != "shadow"; }));
    trial.signal(SIGINT);

    const Outcome outcome = trial.wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(Json(outcome.out)["jobs"].find("name", "a")["gain"].is_null()) << outcome.out;
    EXPECT_EQ(status()["mode"].string(), "shadow");
}

TEST_F(Service, DropsAndCountsMalformedMessages)
{
    start_scheduler();
    start_agent(endpoint);

    void *context = zmq_ctx_new();
    void *dealer = zmq_socket(context, ZMQ_DEALER);

    ASSERT_EQ(zmq_connect(dealer, endpoint.c_str()), 0);
    zmq_send(dealer, "two", 3, ZMQ_SNDMORE);
    for (const std::string junk :
         {"frames", "", "\xdd\xff\xff\xff\xff", "\x82\xa1v\x09\xa4type\xa6report",
          "\x82\xa1v\x01\xa4type\xa6report", "\x82\xa1v\x01\xa4type\xa6orders"})
        zmq_send(dealer, junk.data(), junk.size(), 0);
    EXPECT_TRUE(
        eventually([&] { return status()["dropped"]["malformed_messages"].number() == 6; }));
    zmq_close(dealer);
    zmq_ctx_term(context);
    ASSERT_EQ(limit("1Gbps"), 0);
    EXPECT_TRUE(comes_to_be_limited_to(1e9));
}

TEST_F(Service, AnAgentRefusesWhatIsNotAPageAndServesTheRest)
{
    struct error error;

    start_scheduler();
    start_agent(endpoint);

    for (int calls = 1; calls <= 2; calls++) {
        const int impostor = doorbell_connect(socket.c_str(), STDERR_FILENO, &error);

        EXPECT_TRUE(
            eventually([&] { return status()["dropped"]["page_garbage"].number() == calls; }));
        EXPECT_TRUE(eventually([&] { return !doorbell_ring(impostor); }));
        close(impostor);
    }
    EXPECT_THAT(agent->err(), testing::HasSubstr("runs uncoordinated"));
    EXPECT_THAT(agent->err(), testing::Not(testing::ContainsRegex("uncoordinated.*uncoordinated")));
    EXPECT_TRUE(shows_job());
}

TEST_F(Service, NeitherDaemonTakesOverASocketOrAFile)
{
    const std::string notes = scratch.write("notes", "mine");

    start_scheduler();
    start_agent(endpoint);
    EXPECT_EQ(run({kTactus, "scheduler", "--listen", endpoint}).status, 1);
    EXPECT_EQ(run({kTactus, "scheduler", "--listen", "ipc://" + notes}).status, 1);
    EXPECT_EQ(run({kTactus, "agent", "--scheduler", endpoint, "--socket", socket}).status, 1);
    EXPECT_EQ(run({kTactus, "agent", "--scheduler", endpoint, "--socket", notes}).status, 1);
    EXPECT_EQ(read_file(notes), "mine");
    EXPECT_TRUE(shows_job());
}

TEST_F(Service, ABadCallGetsOneLineThatNamesTheCause)
{
    const struct {
        std::vector<std::string> words;
        int status;
        std::string cause;
    } cases[] = {
        {{"scheduler"}, 2, "--listen"},
        {{"scheduler", "--listen", "127.0.0.1:7400"}, 2, "not an endpoint"},
        {{"scheduler", "--listen", "tcp://127.0.0.1:99999"}, 2, "not an endpoint"},
        {{"scheduler", "--listen", endpoint, "--policy", "best"}, 2, "\"best\""},
        {{"scheduler", "--listen", endpoint, "--policy", "cassini"}, 2, "tactus sim"},
        {{"scheduler", "--listen", endpoint, "--weights", "0=heavy"}, 2, "\"heavy\""},
        {{"scheduler", "--listen", endpoint, "--fabric", scratch.path("absent")}, 1, "absent"},
        {{"scheduler", "--listen", endpoint, "--loud"}, 2, "--loud"},
        {{"agent", "--scheduler"}, 2, "needs its"},
        {{"agent", "--scheduler", endpoint + ",x"}, 2, "\"x\""},
        {{"ctl", "--scheduler", endpoint, "limit", "a", "100"}, 2, "no unit"},
        {{"ctl", "--scheduler", endpoint, "limit", "a", "0Gbps"}, 2, "at least"},
        {{"ctl", "--scheduler", endpoint, "mode", "observe", "--tenant", "0"}, 2, "name a job"},
        {{"status"}, 2, "--scheduler"},
        {{"status", "--scheduler", endpoint}, 1, "no scheduler answers"},
    };

    for (auto [words, expected, cause] : cases) {
        words.insert(words.begin(), kTactus);
        const Outcome outcome = run(words, {"TACTUS_SCHEDULER"});

        EXPECT_EQ(outcome.status, expected) << outcome.err;
        EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
        EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome.err;
    }
}

TEST(Endpoint, IsLocalOnlyOnLoopbackOrIpc)
{
    for (const char *local : {"ipc://s", "tcp://127.0.0.1:1", "tcp://127.9.9.9:1", "tcp://[::1]:1",
                              "tcp://localhost:1"})
        EXPECT_TRUE(channel_is_local(local)) << local;
    for (const char *open : {"tcp://*:1", "tcp://0.0.0.0:1", "tcp://eth0:1", "tcp://127.example:1",
                             "tcp://127.0.0.1:1;0.0.0.0:2"})
        EXPECT_FALSE(channel_is_local(open)) << open;
}

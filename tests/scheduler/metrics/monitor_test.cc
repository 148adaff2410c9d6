// --http and `tactus top`, against a real scheduler. scripts/test-prometheus has the real client.
#include "tests/support/sender.h"

#include <arpa/inet.h>
#include <csignal>
#include <fcntl.h>
#include <list>
#include <msgpack.h>
#include <optional>
#include <sys/ioctl.h>
#include <sys/stat.h>

extern "C" {
#include "common/gate/doorbell.h"
#include "scheduler/metrics/metrics.h"
#include "scheduler/metrics/monitor.h"
}

class HttpClient
{
public:
    explicit HttpClient(const std::string &log)
    {
        const size_t place = log.find("http://127.0.0.1:") + strlen("http://127.0.0.1:");
        const sockaddr_in address = {
            AF_INET, htons(uint16_t(std::stoi(log.substr(place)))), {htonl(INADDR_LOOPBACK)}};

        EXPECT_EQ(connect(fd_, reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);
    }

    ~HttpClient()
    {
        close(fd_);
    }

    HttpClient(const HttpClient &) = delete;

    void say(const std::string &text) const
    {
        EXPECT_EQ(send(fd_, text.data(), text.size(), MSG_NOSIGNAL), ssize_t(text.size()));
    }

    std::string ask(const std::string &request, const std::string &header = "") const
    {
        std::string reply;
        char bytes[4096];

        say(request + " HTTP/1.0\r\n" + header + (header.empty() ? "\r\n" : "\r\n\r\n"));
        for (ssize_t count; (count = read(fd_, bytes, sizeof bytes)) > 0;)
            reply.append(bytes, size_t(count));
        return reply;
    }

private:
    int fd_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class Watched : public testing::Test
{
protected:
    void SetUp() override
    {
        struct error error;

        start_scheduler();
        ASSERT_TRUE(eventually(
            [&] { return (doorbell = doorbell_connect(socket.c_str(), sender.fd, &error)) >= 0; }));
        ASSERT_TRUE(
            eventually([&] { return scheduler->err().find("begun") != std::string::npos; }));
    }

    ~Watched() override
    {
        close(doorbell);
    }

    void start_scheduler()
    {
        scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint,
                                                   "--http", "127.0.0.1:0"});
    }

    Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    const std::string socket = scratch.path("agent");
    Sender sender{"llama", 0, 1};
    int doorbell = -1;
    std::optional<Process> scheduler;
    Process agent{{kTactus, "agent", "--scheduler", endpoint, "--socket", socket, "--host", "h0"}};
};

TEST_F(Watched, ClientsThatNeverFinishHoldUpNeitherOrdersNorOthers)
{
    std::list<HttpClient> dawdlers;

    for (int i = 0; i < 20; i++)
        dawdlers.emplace_back(scheduler->err())
            .say(i % 2 ? "GET /met" : "GET /metrics HTTP/1.1\r\n\r\n");
    ASSERT_EQ(run({kTactus, "ctl", "--scheduler", endpoint, "limit", "llama", "1Gbps"}).status, 0);
    EXPECT_TRUE(eventually([&] { return sender.limit_bps(clock_now_ns()) == 1e9; }));
    EXPECT_TRUE(eventually([&] {
        return HttpClient(scheduler->err())
                   .ask("GET /metrics")
                   .find("tactus_job_hosts{job_name=\"llama\"") != std::string::npos;
    }));
    EXPECT_THAT(HttpClient(scheduler->err()).ask("GET /"), testing::HasSubstr(" 404 "));
    EXPECT_THAT(HttpClient(scheduler->err()).ask("POST /metrics"), testing::HasSubstr(" 405 "));
    scheduler->signal(SIGTERM);
    EXPECT_EQ(scheduler->wait().status, 0);
}

TEST_F(Watched, ASecondSchedulerIsToldThatThePortIsTaken)
{
    const std::string log = scheduler->err();
    const size_t from = log.find("127.0.0.1:");
    const Outcome second = run({kTactus, "scheduler", "--listen", endpoint + "2", "--http",
                                log.substr(from, log.find('/', from) - from)});

    EXPECT_EQ(second.status, 1);
    EXPECT_THAT(second.err, testing::HasSubstr("Address already in use"));
    EXPECT_EQ(run({kTactus, "scheduler", "--listen", endpoint + "2", "--http", "7401"}).status, 2);
}

TEST_F(Watched, TopPrintsOnceWhereThereIsNoTerminal)
{
    const Outcome top = run({kTactus, "top", "--scheduler", endpoint, "--interval", "100ms"});

    EXPECT_EQ(top.status, 0);
    EXPECT_THAT(top.out, testing::ContainsRegex("SLOWDOWN.*\nllama +1 +0bps"));
    EXPECT_THAT(top.out, testing::Not(testing::HasSubstr("\x1b")));
}

TEST_F(Watched, TopOutlivesItsSchedulerAndAResize)
{
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    const auto resize = [&](unsigned short rows, unsigned short columns) {
        const winsize size = {rows, columns};
        return ioctl(terminal, TIOCSWINSZ, &size) == 0;
    };
    const auto shows = [&](const std::string &text) {
        std::string screen;
        return eventually([&] {
            char bytes[4096];
            screen.append(bytes, size_t(std::max<ssize_t>(read(terminal, bytes, sizeof bytes), 0)));
            return screen.find(text) != std::string::npos;
        });
    };

    ASSERT_TRUE(terminal >= 0 && unlockpt(terminal) == 0 && resize(24, 10));
    Process top({"/bin/sh", "-c", R"(exec "$0" top --scheduler "$1" --interval 100ms <"$2" >"$2")",
                 kTactus, endpoint, ptsname(terminal)},
                {"TERM=vt100", "LINES", "COLUMNS"});
    EXPECT_TRUE(shows("llama"));
    ASSERT_TRUE(resize(24, 120));
    top.signal(SIGWINCH);
    EXPECT_TRUE(shows("SLOWDOWN"));
    scheduler.reset();
    EXPECT_TRUE(shows("no scheduler answers"));
    ASSERT_EQ(write(terminal, "q", 1), 1);
    EXPECT_EQ(top.wait().status, 0);
    close(terminal);
}

class Guarded : public testing::Test
{
protected:
    ~Guarded() override
    {
        close(doorbell);
    }

    void start(std::vector<std::string> flags)
    {
        struct error error;

        ASSERT_EQ(run({kTactus, "keygen", keys}).status, 0);
        flags.insert(flags.begin(), {kTactus, "scheduler", "--listen", endpoint, "--keys", keys,
                                     "--http", "127.0.0.1:0"});
        scheduler.emplace(flags);
        agent.emplace(std::vector<std::string>{kTactus, "agent", "--scheduler", endpoint, "--keys",
                                               keys, "--socket", socket, "--host", "h0"});
        ASSERT_TRUE(eventually(
            [&] { return (doorbell = doorbell_connect(socket.c_str(), sender.fd, &error)) >= 0; }));
        ASSERT_TRUE(
            eventually([&] { return scheduler->err().find("begun") != std::string::npos; }));
    }

    std::string write_token(const std::string &text, mode_t mode = 0600) const
    {
        const std::string path = scratch.write("token", text);

        chmod(path.c_str(), mode);
        return path;
    }

    std::string scrape(const std::string &token = "") const
    {
        return HttpClient(scheduler->err())
            .ask("GET /metrics", token.empty() ? "" : "Authorization: Bearer " + token);
    }

    void expect_anonymous_figures() const
    {
        EXPECT_THAT(scrape(), testing::HasSubstr("\ntactus_jobs 1\n"));
        EXPECT_THAT(scrape(), testing::HasSubstr("\ntactus_jobs_unlabelled 1\n"));
        EXPECT_THAT(scrape(), testing::Not(testing::ContainsRegex("llama|tenant=")));
    }

    Scratch scratch;
    const std::string keys = scratch.path("keys");
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    const std::string socket = scratch.path("agent");
    const std::string secret = "0123456789abcdefghij+/==";
    Sender sender{"llama", 0, 1};
    int doorbell = -1;
    std::optional<Process> scheduler;
    std::optional<Process> agent;
};

TEST_F(Guarded, WithKeysMetricsNameNoJobOrTenantByDefault)
{
    ASSERT_NO_FATAL_FAILURE(start({}));
    expect_anonymous_figures();
    EXPECT_THAT(scrape(secret), testing::HasSubstr(" 401 "));
}

TEST_F(Guarded, OnlyTheRightTokenIsToldOfJobs)
{
    ASSERT_NO_FATAL_FAILURE(start({"--metrics-token", write_token(secret + "\r\n")}));
    EXPECT_THAT(scrape(secret), testing::HasSubstr("job_name=\"llama\""));
    expect_anonymous_figures();
    for (const std::string &wrong : {secret + "x", secret.substr(1)})
        EXPECT_THAT(scrape(wrong), testing::HasSubstr(" 401 "));
}

TEST_F(Guarded, ATokenThatIsNoSecretIsRefused)
{
    for (const auto &[text, mode, cause] : {std::tuple{secret, 0644, "every user"},
                                            {"short\n", 0600, "one word of 16"},
                                            {secret + "\nmore\n", 0600, "one word of 16"}}) {
        const Outcome outcome = run({kTactus, "scheduler", "--listen", endpoint, "--http",
                                     "127.0.0.1:0", "--metrics-token", write_token(text, mode)});

        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
    }
}

// In a network namespace, so that nothing outside can reach the port.
TEST(Monitor, ListensAtEveryAddressForAStar)
{
    if (const Outcome check = run({"unshare", "--map-root-user", "--net", "true"}); check.status)
        SKIP_OUTSIDE_CI(check.err);

    Scratch scratch;
    const Process scheduler({"unshare", "--map-root-user", "--net", kTactus, "scheduler",
                             "--listen", "ipc://" + scratch.path("scheduler"), "--http", "*:7401"});

    ASSERT_TRUE(eventually([&] { return scheduler.err().find("serving") != std::string::npos; }));
    EXPECT_THAT(read_file("/proc/" + std::to_string(scheduler.pid()) + "/net/tcp"),
                testing::HasSubstr(" 00000000:1CE9 "));
}

TEST(Monitor, IsUnwellWhileTheSchedulerDoesNotLookIn)
{
    Scratch scratch;
    struct log log = {fopen(scratch.path("log").c_str(), "w")};
    struct error error;
    const monitor_options options = {"127.0.0.1:0", 1};
    struct monitor *monitor = monitor_start(&options, &log, &error);
    const auto ask = [&](const char *request) {
        return HttpClient(read_file(scratch.path("log"))).ask(request);
    };

    fclose(log.stream);
    ASSERT_TRUE(monitor) << error.text;
    EXPECT_THAT(ask("GET /metrics"), testing::HasSubstr(" 503 "));
    EXPECT_THAT(ask("GET /healthz"), testing::HasSubstr(" 503 "));
    EXPECT_TRUE(eventually([&] {
        monitor_look_in(monitor);
        return ask("GET /healthz").find(" 200 ") != std::string::npos;
    }));
    monitor_stop(monitor);
}

TEST(Metrics, NameLiveJobsUpToTheLimitAndLinksThatAreAmiss)
{
    const status_loss loss = {CAUSE_BACKGROUND, 2.5};
    status_job jobs[3] = {
        {"over", "1", MODE_ACTIVE, true}, {"a\"\\", "1", MODE_ACTIVE}, {"b", "1", MODE_ACTIVE}};
    status_link links[2] = {
        {.name = "sound", .capacity_bps = 4, .state = LINK_UP},
        {.name = "slow", .capacity_bps = 1, .state = LINK_UP, .nominal_bps = 4}};
    const struct status status = {.policy = "tactus",
                                  .mode = MODE_ACTIVE,
                                  .jobs = jobs,
                                  .job_count = 3,
                                  .links = links,
                                  .link_count = 2};
    Scratch scratch;
    FILE *stream = fopen(scratch.path("metrics").c_str(), "w");

    jobs[1].losses = &loss;
    jobs[1].loss_count = 1;
    metrics_write(&status, 1, stream);
    fclose(stream);

    const std::string text = read_file(scratch.path("metrics"));
    for (
        const char *line :
        {"tactus_jobs 2", "tactus_jobs_unlabelled 1",
         R"(tactus_link_capacity_ratio{link="slow"} 0.25)",
         R"(tactus_job_lost_seconds_total{job_name="a\"\\",tenant="1",cause="outside_traffic"} 2.5)"})
        EXPECT_THAT(text, testing::HasSubstr("\n" + std::string(line) + "\n"));
    for (const char *name : {"\"over\"", "\"b\"", "\"sound\""})
        EXPECT_THAT(text, testing::Not(testing::HasSubstr(name)));
}

TEST(Log, WritesOneLineForAnEventWhateverItQuotes)
{
    Scratch scratch;
    struct log log = {fopen(scratch.path("log").c_str(), "w")};

    log_info(&log, "job %s has begun", "a\nb\r\x1b");
    log_warning(&log, "%s", std::string(5000, '\n').c_str());
    fclose(log.stream);
    EXPECT_THAT(read_file(scratch.path("log")),
                testing::MatchesRegex("[-0-9T:.]+Z info job a\\?b\\?\\? has begun\n"
                                      "[-0-9T:.]+Z warning \\?+\n"));
}

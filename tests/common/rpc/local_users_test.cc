// A scheduler without keys, and the other users of its host.
#include "tests/support/sender.h"

#include <arpa/inet.h>
#include <filesystem>
#include <list>
#include <msgpack.h>
#include <optional>
#include <sys/stat.h>
#include <zmq.h>

extern "C" {
#include "common/gate/doorbell.h"
#include "common/rpc/channel.h"
#include "common/rpc/socket_owner.h"
}

using testing::HasSubstr;

// A listener at a free port of loopback.
struct LoopbackPort {
    LoopbackPort()
    {
        socklen_t length = sizeof address;

        EXPECT_EQ(bind(fd, any(), length), 0);
        EXPECT_EQ(listen(fd, 1), 0);
        EXPECT_EQ(getsockname(fd, any(), &length), 0);
    }

    ~LoopbackPort()
    {
        close(fd);
    }

    LoopbackPort(const LoopbackPort &) = delete;

    sockaddr *any()
    {
        return reinterpret_cast<sockaddr *>(&address);
    }

    std::string number() const
    {
        return std::to_string(ntohs(address.sin_port));
    }

    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
};

TEST(SocketOwner, IsKnownOnlyWhileItsSocketIsOpen)
{
    LoopbackPort port;
    const int caller = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socket_owners owners;
    struct error error;
    uid_t uid = 4242;

    ASSERT_EQ(connect(caller, port.any(), sizeof port.address), 0);

    const int accepted = accept4(port.fd, nullptr, nullptr, SOCK_CLOEXEC);

    ASSERT_TRUE(socket_owners_open(&owners, true, &error)) << error.text;
    EXPECT_TRUE(socket_owners_find(&owners, accepted, &uid, &error)) << error.text;
    EXPECT_EQ(uid, geteuid());
    close(caller);
    EXPECT_FALSE(socket_owners_find(&owners, accepted, &uid, &error)) << "it shows as root's";
    close(accepted);
    socket_owners_close(&owners);
}

TEST(LocalUsers, AMessageIsNotTakenForThatOfALaterConnectionWithItsDescriptor)
{
    const Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("server");
    const auto descriptor_count = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    };
    channel server = {.tells_users_apart = true};
    peer from;
    message heard;
    struct error error;

    ASSERT_TRUE(channel_listen(&server, endpoint.c_str(), &error)) << error.text;

    const auto idle_count = descriptor_count();
    const auto serve_until = [&](const std::function<bool()> &condition) {
        return eventually([&] {
            channel_wait(&server, 0, -1, 0);
            return condition();
        });
    };
    const auto has_message = [&] {
        zmq_pollitem_t item = {server.socket, 0, ZMQ_POLLIN};

        return zmq_poll(&item, 1, 0) == 1;
    };
    std::optional<Process> first(
        std::in_place, std::vector<std::string>{kTactus, "status", "--scheduler", endpoint});

    ASSERT_TRUE(serve_until(has_message));
    first.reset();
    ASSERT_TRUE(serve_until([&] { return descriptor_count() == idle_count; }));

    const Process second({kTactus, "status", "--scheduler", endpoint});

    ASSERT_TRUE(serve_until([&] { return descriptor_count() > idle_count; }));
    EXPECT_EQ(channel_receive(&server, &from, &heard, &error), CHANNEL_UNIDENTIFIED);
    ASSERT_TRUE(serve_until(has_message));
    EXPECT_EQ(channel_receive(&server, &from, &heard, &error), CHANNEL_MESSAGE) << error.text;
    EXPECT_EQ(from.identity.role, ROLE_ANYONE);
    channel_close(&server);
}

TEST(LocalUsers, ASchedulerDoesNotStartWhereAUserNamespaceMakesAllLookAlike)
{
    if (const Outcome check = run({"unshare", "--user", "true"}); check.status)
        SKIP_OUTSIDE_CI(check.err);

    const Scratch scratch;
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    const Outcome outcome = run({"unshare", "--user", kTactus, "scheduler", "--listen", endpoint});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, testing::ContainsRegex("user namespace.*--keys"));
}

class OtherUsers : public testing::Test
{
protected:
    using Words = std::vector<std::string>;

    static constexpr uid_t kOwner = 61001; // of the scheduler
    static constexpr uid_t kAlice = 61002;
    static constexpr uid_t kBob = 61003;

    void SetUp() override
    {
        if (run({"setpriv", "--reuid", std::to_string(kBob), "true"}).status != 0)
            GTEST_SKIP() << "only root can act as other users";
        // The build's folder may be closed to them.
        std::filesystem::copy(kTactus, scratch.path("tactus"));
        chmod(scratch.path("tactus").c_str(), 0755);
        chmod(scratch.path().c_str(), 0777);
    }

    ~OtherUsers() override
    {
        for (const int doorbell : doorbells)
            close(doorbell);
    }

    Words as(uid_t user, Words words) const
    {
        const std::string id = std::to_string(user);

        words.insert(words.end(), {words[0] == "scheduler" ? "--listen" : "--scheduler", endpoint});
        words.insert(words.begin(), {"setpriv", "--reuid", id, "--regid", id, "--clear-groups",
                                     "--pdeathsig", "keep", scratch.path("tactus")});
        return words;
    }

    void start_scheduler(const Words &words = {"scheduler"})
    {
        scheduler.emplace(as(kOwner, words));
        ASSERT_TRUE(eventually([&] {
            return scheduler->err().find("listening") != std::string::npos;
        })) << scheduler->err();
        chmod(scratch.path("scheduler").c_str(), 0666);
    }

    void start_agent(uid_t user)
    {
        agent.emplace(as(user, {"agent", "--socket", socket, "--host", "h0"}));
    }

    // The kernel notes the effective user of whoever connects.
    int connect_as(uid_t user, int page_fd)
    {
        struct error error;

        EXPECT_EQ(seteuid(user), 0);

        const int doorbell = doorbell_connect(socket.c_str(), page_fd, &error);

        EXPECT_EQ(seteuid(0), 0);
        if (doorbell >= 0)
            doorbells.push_back(doorbell);
        return doorbell;
    }

    Sender &start_job(uid_t user)
    {
        Sender &sender = senders.emplace_back("train", 0, 1);

        EXPECT_TRUE(eventually([&] { return connect_as(user, sender.fd) >= 0; }));
        return sender;
    }

    Json status(uid_t user) const
    {
        return Json(run(as(user, {"status", "--json"})).out);
    }

    Scratch scratch;
    std::string endpoint = "tcp://127.0.0.1:" + LoopbackPort().number();
    const std::string socket = scratch.path("agent");
    std::list<Sender> senders;
    std::vector<int> doorbells;
    std::optional<Process> scheduler;
    std::optional<Process> agent;
};

TEST_F(OtherUsers, OnlyTheSchedulersOwnUserAndRootMayUseCtl)
{
    Words endpoints = {endpoint, "ipc://" + scratch.path("scheduler")};

    if (read_file("/proc/net/if_inet6").find(" lo\n") != std::string::npos)
        endpoints.push_back("tcp://[::1]:" + LoopbackPort().number());
    for (const std::string &each : endpoints) {
        endpoint = each;
        ASSERT_NO_FATAL_FAILURE(start_scheduler());
        for (const uid_t trusted : {kOwner, uid_t(0)})
            EXPECT_EQ(run(as(trusted, {"ctl", "mode", "shadow"})).status, 0) << each;

        const Outcome refused = run(as(kAlice, {"ctl", "mode", "active"}));

        EXPECT_EQ(refused.status, 1) << each;
        EXPECT_THAT(refused.err, testing::ContainsRegex("own user .61001. or root.*--insecure"));
        EXPECT_EQ(status(kAlice)["mode"].string(), "shadow") << each;
    }
}

TEST_F(OtherUsers, InsecureTrustsThemAll)
{
    ASSERT_NO_FATAL_FAILURE(start_scheduler({"scheduler", "--insecure"}));
    EXPECT_EQ(run(as(kAlice, {"ctl", "mode", "shadow"})).status, 0);
}

TEST_F(OtherUsers, MetricsNameJobsOnlyToTheSchedulersOwnUserAndRootUnlessInsecure)
{
    std::optional<LoopbackPort> port(std::in_place);
    const sockaddr_in address = port->address;
    const std::string http = "127.0.0.1:" + port->number();
    const auto names_job_to = [&](uid_t user) {
        EXPECT_EQ(seteuid(user), 0);

        const int fd = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        std::string reply;
        char bytes[4096];

        EXPECT_EQ(seteuid(0), 0);
        EXPECT_EQ(connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);
        dprintf(fd, "GET /metrics HTTP/1.0\r\n\r\n");
        for (ssize_t count; (count = read(fd, bytes, sizeof bytes)) > 0;)
            reply.append(bytes, size_t(count));
        close(fd);
        EXPECT_THAT(reply, HasSubstr(" 200 "));
        return reply.find("\"train\"") != std::string::npos;
    };

    port.reset();
    ASSERT_NO_FATAL_FAILURE(start_scheduler({"scheduler", "--http", http}));
    start_agent(0);
    start_job(kAlice);
    EXPECT_TRUE(eventually([&] { return names_job_to(kOwner); }));
    EXPECT_TRUE(names_job_to(0));
    EXPECT_FALSE(names_job_to(kBob));
    ASSERT_NO_FATAL_FAILURE(start_scheduler({"scheduler", "--http", http, "--insecure"}));
    EXPECT_TRUE(eventually([&] { return names_job_to(kBob); }));
}

TEST_F(OtherUsers, EachSeesItsOwnJobAndTheOperatorChoosesBetweenThem)
{
    ASSERT_NO_FATAL_FAILURE(start_scheduler());
    start_agent(0);

    const Sender &alices = start_job(kAlice);
    const Sender &bobs = start_job(kBob);

    ASSERT_TRUE(eventually([&] { return status(kOwner)["jobs"].size() == 2; }));
    EXPECT_EQ(status(kBob)["jobs"].size(), 1U);
    EXPECT_THAT(run(as(kBob, {"status"})).out, HasSubstr("only your own jobs"));
    EXPECT_EQ(status(kBob)["tenants"][0]["name"].string(), "61003");
    EXPECT_THAT(run(as(kBob, {"why", "train", "--tenant", "61002"})).err,
                HasSubstr("only the jobs"));
    EXPECT_THAT(run(as(kOwner, {"ctl", "limit", "train", "1Gbps"})).err, HasSubstr("--tenant"));
    EXPECT_EQ(run(as(kOwner, {"ctl", "limit", "train", "1Gbps", "--tenant", "61003"})).status, 0);
    EXPECT_TRUE(eventually([&] { return bobs.limit_bps(clock_now_ns()) == 1e9; }));
    EXPECT_EQ(alices.limit_bps(clock_now_ns()), 0);
}

TEST_F(OtherUsers, AUsersAgentIsToldWhyAnothersJobIsNotTaken)
{
    ASSERT_NO_FATAL_FAILURE(start_scheduler());
    start_agent(kAlice);
    start_job(kBob);
    start_job(kAlice);
    EXPECT_TRUE(
        eventually([&] { return agent->err().find("other tenants' jobs") != std::string::npos; }));
    ASSERT_TRUE(eventually([&] { return status(0)["jobs"].size() > 0; }));
    EXPECT_EQ(status(0)["jobs"].size(), 1U);
    EXPECT_EQ(status(0)["jobs"][0]["tenant"].string(), "61002");
}

TEST_F(OtherUsers, TwoThatFillAnAgentMakeWayForAThird)
{
    const Sender flood("many", 0, 1);

    ASSERT_NO_FATAL_FAILURE(start_scheduler());
    start_agent(0);
    for (const uid_t user : {kAlice, kBob}) {
        for (int i = 0; i < 256; i++)
            ASSERT_TRUE(eventually([&] { return connect_as(user, flood.fd) >= 0; }));
    }
    start_job(kOwner);
    EXPECT_TRUE(eventually([&] { return status(0)["jobs"].find("name", "train").exists(); }));
    EXPECT_THAT(agent->err(), HasSubstr("more than its share"));
}

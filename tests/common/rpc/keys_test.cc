// `tactus keygen` and its files, and the real daemons with keys.
#include "tests/support/sender.h"

#include <csignal>
#include <filesystem>
#include <msgpack.h>
#include <optional>
#include <sys/stat.h>
#include <zmq.h>

extern "C" {
#include "common/gate/doorbell.h"
#include "common/rpc/channel.h"
#include "common/rpc/key_lookup.h"
#include "common/rpc/keyring.h"
}

class KeyFolder : public testing::Test
{
protected:
    void SetUp() override
    {
        ASSERT_EQ(keygen({keys}).status, 0);
    }

    static Outcome keygen(std::vector<std::string> words)
    {
        words.insert(words.begin(), {kTactus, "keygen"});
        return run(words);
    }

    // What is wrong with this text as a secret key.
    std::string fault_of(const std::string &text)
    {
        const std::string path = scratch.write("given.key", text);

        chmod(path.c_str(), 0600);
        return key_read(&loaded, KEY_SECRET, path.c_str(), &fault) ? "" : fault.text;
    }

    Scratch scratch;
    const std::string keys = scratch.path("keys");
    const std::string own_tenant = "tenant-" + std::to_string(geteuid());
    struct key loaded;
    struct error fault;
};

TEST_F(KeyFolder, SecretsAreTheOwnersAloneAndTheListHoldsNone)
{
    for (const std::string &name : std::vector<std::string>{"agent", "operator", own_tenant}) {
        struct stat file;

        ASSERT_EQ(stat((keys + "/" + name + ".key").c_str(), &file), 0) << name;
        EXPECT_EQ(file.st_mode & 0777, 0600U);
        EXPECT_THAT(read_file(keys + "/allowed/" + name + ".pub"),
                    testing::AllOf(testing::StartsWith("tactus_key: 1\n"),
                                   testing::Not(testing::HasSubstr("secret"))));
    }
}

TEST_F(KeyFolder, NothingIsOverwrittenAndAFailedCallLeavesNothing)
{
    const std::string before = read_file(keys + "/scheduler.key");

    EXPECT_THAT(keygen({keys}).err, testing::HasSubstr("never overwritten"));
    EXPECT_EQ(read_file(keys + "/scheduler.key"), before);
    ASSERT_EQ(keygen({keys, "--operator", "night"}).status, 0);
    EXPECT_EQ(keygen({keys, "--agent", "h0", "--operator", "night"}).status, 1);
    EXPECT_FALSE(std::filesystem::exists(keys + "/agent-h0.key"));
    EXPECT_FALSE(std::filesystem::exists(keys + "/allowed/agent-h0.pub"));
    EXPECT_TRUE(std::filesystem::exists(keys + "/operator-night.key"));
}

TEST_F(KeyFolder, ABadCallNamesItsCause)
{
    EXPECT_EQ(keygen({}).status, 2);
    EXPECT_THAT(keygen({keys, "--agent", "../h0"}).err, testing::HasSubstr("letters, digits"));
    EXPECT_THAT(keygen({keys, "--agent", "h0", "--agent", "h1"}).err, testing::HasSubstr("once"));
    EXPECT_THAT(keygen({keys, "--tenant", "no such user"}).err, testing::HasSubstr("unknown user"));
    EXPECT_THAT(keygen({scratch.path("other"), "--tenant", "7"}).err,
                testing::HasSubstr("`tactus keygen DIR` makes one"));
}

TEST_F(KeyFolder, ADamagedKeyIsNamedWithItsLineAndItsSecretIsNotShown)
{
    const std::string good = read_file(keys + "/agent.key");
    const size_t secret = good.find("secret: \"") + 9;
    const auto with = [&](size_t at, size_t length, const std::string &text) {
        return std::string(good).replace(at, length, text);
    };

    EXPECT_EQ(fault_of(good), "");
    for (const auto &[text, cause] : std::vector<std::pair<std::string, std::string>>{
             {with(good.find('1'), 1, "2"), ":1: the key is of version 2"},
             {with(good.find("agent"), 5, "admin"), ":2: a role is"},
             {with(good.find("agent"), 5, "tenant"), ":2: a tenant's key must have a name"},
             {with(secret + 40, 2, ""), ":4: a key is 64 hexadecimal digits"},
             {with(secret + 40, 16, "0123456789abcdef"), ":4: the secret and the public key"},
             {read_file(keys + "/allowed/agent.pub"), "give the .key file"},
             {"ssh-ed25519 AAAA\n", "not a key from `tactus keygen`"}}) {
        EXPECT_THAT(fault_of(text), testing::HasSubstr(cause));
        EXPECT_THAT(fault_of(text), testing::Not(testing::HasSubstr(good.substr(secret, 16))));
    }
}

TEST_F(KeyFolder, WhatEveryUserCanReadOrAddToIsRefused)
{
    struct keyring ring;

    chmod((keys + "/agent.key").c_str(), 0644);
    EXPECT_FALSE(key_for_agent(&loaded, keys.c_str(), "h0", &fault));
    EXPECT_THAT(fault.text, testing::HasSubstr("chmod 600"));
    chmod((keys + "/allowed").c_str(), 0777);
    EXPECT_FALSE(keyring_open(&ring, keys.c_str(), nullptr, &fault));
    EXPECT_THAT(fault.text, testing::HasSubstr("chmod o-w"));
    keyring_close(&ring);
}

TEST_F(KeyFolder, AFileOnTheListThatEveryUserCanWriteIsRefused)
{
    struct keyring ring;

    chmod((keys + "/allowed/operator.pub").c_str(), 0666);
    EXPECT_FALSE(keyring_open(&ring, keys.c_str(), nullptr, &fault));
    EXPECT_THAT(fault.text, testing::HasSubstr("operator.pub: every user can put another key"));
    keyring_close(&ring);
}

TEST_F(KeyFolder, EachUserOfAFolderTakesTheKeyThatSuitsIt)
{
    const auto label = [&](bool is_found) {
        return std::string(is_found ? identity_label(&loaded.identity).text : fault.text);
    };

    ASSERT_EQ(keygen({keys, "--agent", "h1", "--tenant", "k8s:vision"}).status, 0);
    EXPECT_EQ(label(key_for_agent(&loaded, keys.c_str(), "h0", &fault)), "agent");
    EXPECT_EQ(label(key_for_agent(&loaded, keys.c_str(), "h1", &fault)), "agent-h1");
    EXPECT_EQ(label(key_for_job(&loaded, keys.c_str(), &fault)), own_tenant);
    EXPECT_EQ(label(key_for_command(&loaded, keys.c_str(), &fault)), "operator");
    EXPECT_THAT(label(key_for_job(&loaded, (keys + "/operator.key").c_str(), &fault)),
                testing::HasSubstr("a job needs a tenant's"));

    for (const std::string &name : std::vector<std::string>{"agent", "operator", own_tenant})
        std::filesystem::remove(keys + "/" + name + ".key");
    EXPECT_THAT(label(key_for_agent(&loaded, keys.c_str(), "h0", &fault)),
                testing::HasSubstr("is for the host h1"));
    EXPECT_EQ(label(key_for_job(&loaded, keys.c_str(), &fault)), "tenant-k8s:vision");
    EXPECT_EQ(label(key_for_command(&loaded, keys.c_str(), &fault)), "tenant-k8s:vision");
}

TEST_F(KeyFolder, AChannelDoesNotListenWithoutItsAuthenticator)
{
    struct keyring ring;

    ASSERT_TRUE(keyring_open(&ring, keys.c_str(), nullptr, &fault)) << fault.text;

    struct channel server = {.keyring = &ring, .context = zmq_ctx_new()};
    void *squatter = zmq_socket(server.context, ZMQ_REP);

    ASSERT_EQ(zmq_bind(squatter, "inproc://zeromq.zap.01"), 0);
    EXPECT_FALSE(channel_listen(&server, ("ipc://" + scratch.path("s")).c_str(), &fault));
    EXPECT_THAT(fault.text, testing::HasSubstr("cannot start to check keys"));
    EXPECT_FALSE(std::filesystem::exists(scratch.path("s")));
    zmq_close(squatter);
    channel_close(&server);
    keyring_close(&ring);
}

class Keyed : public KeyFolder
{
protected:
    ~Keyed() override
    {
        close(doorbell);
    }

    void start_scheduler()
    {
        const std::string config =
            scratch.write("config.yaml", "listen: " + endpoint + "\nkeys: " + keys + "\n");

        scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--config", config});
        ASSERT_TRUE(eventually([&] { return status(keys).status == 0; })) << scheduler->err();
    }

    void start_agent(const std::string &own_keys, const std::string &preferred = "")
    {
        const std::string socket = scratch.path("agent");

        agent.emplace(std::vector<std::string>{
            kTactus, "agent", "--scheduler",
            preferred.empty() ? endpoint : preferred + "," + endpoint, "--keys", own_keys,
            "--socket", socket, "--host", "h0", "--sysfs", scratch.path(), "--release-file",
            scratch.path("release")});
        ASSERT_TRUE(eventually(
            [&] { return (doorbell = doorbell_connect(socket.c_str(), sender.fd, &fault)) >= 0; }));
    }

    Outcome status(const std::string &own_keys) const
    {
        return run({kTactus, "status", "--scheduler", endpoint, "--json"},
                   {"TACTUS_KEYS=" + own_keys});
    }

    Outcome limit(const std::string &own_keys) const
    {
        return run(
            {kTactus, "ctl", "--scheduler", endpoint, "--keys", own_keys, "limit", "a", "1Gbps"});
    }

    bool comes_to_be_limited_to(double bps) const
    {
        return eventually([&] { return sender.limit_bps(clock_now_ns()) == bps; });
    }

    static bool comes_to_say(const Process &process, const std::string &text)
    {
        return eventually([&] { return process.err().find(text) != std::string::npos; });
    }

    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    Sender sender{"a", 0, 1};
    int doorbell = -1;
    std::optional<Process> scheduler;
    std::optional<Process> agent;
};

TEST_F(Keyed, OneFolderServesAllSidesAndALimitOutlivesTheScheduler)
{
    start_scheduler();
    start_agent(keys);
    ASSERT_EQ(limit(keys).status, 0);
    ASSERT_TRUE(comes_to_be_limited_to(1e9));
    start_scheduler();
    EXPECT_TRUE(
        eventually([&] { return Json(status(keys).out)["jobs"][0]["limit_bps"].number() == 1e9; }));
    scheduler->signal(SIGTERM);
    EXPECT_EQ(scheduler->wait().status, 0);
}

TEST_F(Keyed, AnAgentReturnsToTheFirstSchedulerAfterEveryFailover)
{
    const std::string preferred = "ipc://" + scratch.path("preferred");

    start_scheduler();
    start_agent(keys, preferred);
    for (int round = 0; round < 2; round++) {
        const size_t start = agent->err().size();
        const auto comes_to = [&](const std::string &place) {
            return eventually(
                [&] { return agent->err().find(place + " answers", start) != std::string::npos; });
        };

        ASSERT_TRUE(comes_to(endpoint));

        const Process first({kTactus, "scheduler", "--listen", preferred, "--keys", keys});

        ASSERT_TRUE(comes_to(preferred));
    }
}

TEST_F(Keyed, AWrongKeyIsRefusedAndToldWhy)
{
    const std::string other = scratch.path("other");

    start_scheduler();
    ASSERT_EQ(keygen({other}).status, 0);
    ASSERT_EQ(keygen({keys, "--operator", "new"}).status, 0);
    for (const auto &[own_keys, cause] : std::vector<std::pair<std::string, std::string>>{
             {keys + "/operator-new.key", "\"operator-new\" is not on its list"},
             {other, "was made for another scheduler"},
             {"", "it wants a key; give one with --keys"},
             {keys + "/agent.key", "\"agent\" cannot do that"},
             {keys + "/" + own_tenant + ".key", "it takes an operator's key"}}) {
        const Outcome outcome = limit(own_keys);

        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
    }
    EXPECT_THAT(run({kTactus, "top", "--once", "--scheduler", endpoint, "--keys",
                     keys + "/operator-new.key"})
                    .err,
                testing::HasSubstr("is not on its list"));
    EXPECT_THAT(scheduler->err(), testing::HasSubstr("its key is not on the list"));
    EXPECT_THAT(scheduler->err(), testing::Not(testing::HasSubstr("the limit of job")));
}

TEST_F(Keyed, AKeyIsNotSentToASchedulerThatHasNone)
{
    scheduler.emplace(std::vector<std::string>{kTactus, "scheduler", "--listen", endpoint});
    ASSERT_TRUE(eventually([&] { return status("").status == 0; }));
    EXPECT_THAT(status(keys).err, testing::HasSubstr("without keys"));
}

TEST_F(Keyed, AKeyIsAddedAndRevokedWithoutARestart)
{
    start_scheduler();
    ASSERT_EQ(limit(keys).status, 0);
    ASSERT_EQ(keygen({keys, "--agent", "h0"}).status, 0);
    start_agent(keys);
    ASSERT_TRUE(comes_to_say(*agent, "\"agent-h0\" is not on its list"));
    scheduler->signal(SIGHUP);
    ASSERT_TRUE(comes_to_be_limited_to(1e9));

    // Neither its open connection nor a bad file on the list keeps it in.
    scratch.write("keys/allowed/a-note.pub", "not a key\n");
    std::filesystem::remove(keys + "/allowed/agent-h0.pub");
    scheduler->signal(SIGHUP);
    EXPECT_TRUE(comes_to_say(*agent, "the key has been taken off its list"));
    EXPECT_TRUE(eventually([&] { return Json(status(keys).out)["jobs"][0]["ended"].is_true(); }));
    EXPECT_EQ(sender.limit_bps(clock_now_ns()), 0);
    EXPECT_THAT(scheduler->err(), testing::HasSubstr("a-note.pub:1"));
}

TEST_F(Keyed, TheListSaysWhoAKeyIsWhateverItsHolderWritesInIt)
{
    std::string text = read_file(keys + "/agent.key");
    const std::string promoted =
        scratch.write("promoted.key", text.replace(text.find("agent"), 5, "operator"));

    chmod(promoted.c_str(), 0600);
    start_scheduler();
    EXPECT_THAT(limit(promoted).err, testing::HasSubstr("\"agent\" cannot do that"));
}

TEST_F(Keyed, ATenantsKeySeesOnlyItsOwnJobs)
{
    ASSERT_EQ(keygen({keys, "--tenant", "k8s:other"}).status, 0);
    start_scheduler();
    start_agent(keys);
    EXPECT_TRUE(eventually(
        [&] { return Json(status(keys + "/" + own_tenant + ".key").out)["jobs"].size() == 1; }));

    const Outcome other = status(keys + "/tenant-k8s:other.key");
    EXPECT_EQ(other.status, 0);
    EXPECT_EQ(Json(other.out)["jobs"].size(), 0U);
    EXPECT_THAT(run({kTactus, "why", "a", "--tenant", std::to_string(geteuid()), "--scheduler",
                     endpoint, "--keys", keys + "/tenant-k8s:other.key"})
                    .err,
                testing::HasSubstr("shows only the jobs of tenant k8s:other"));
}

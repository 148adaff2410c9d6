// The real daemons, with a folder for sysfs and exporters on loopback.
#include "tests/support/sysfs_tree.h"

#include <atomic>
#include <csignal>
#include <fstream>
#include <netinet/in.h>
#include <optional>
#include <regex>
#include <sys/stat.h>
#include <thread>

// Answers each request with a switch whose port to spine0 has sent a megabyte more.
class Exporter
{
public:
    enum Manner {
        SOUND,
        GARBLED,
        MUTE,
        ENDLESS,
        CUT_OFF,
        FAILING
    };

    Exporter()
    {
        struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        socklen_t length = sizeof address;

        EXPECT_EQ(bind(fd_, (struct sockaddr *)&address, length), 0);
        listen(fd_, 16);
        getsockname(fd_, (struct sockaddr *)&address, &length);
        url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/metrics";
        thread_ = std::thread([this] {
            for (int peer; (peer = accept4(fd_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(peer))
                serve(peer);
        });
    }

    ~Exporter()
    {
        shutdown(fd_, SHUT_RDWR);
        thread_.join();
        close(fd_);
    }

    std::string url;
    std::atomic<Manner> manner = SOUND;

private:
    void serve(int peer)
    {
        const auto say = [&](const std::string &text) {
            return send(peer, text.data(), text.size(), MSG_NOSIGNAL) > 0;
        };
        const Manner now = manner;
        char request[4096];

        while (recv(peer, request, sizeof request, 0) > 0 && now == MUTE)
            continue;
        say(now == FAILING ? "HTTP/1.0 500 No\r\n\r\n" : "HTTP/1.0 200 OK\r\n\r\n");
        say("ifHCOutOctets{ifIndex=\"1\",ifAlias=\"spine0\"} " + std::to_string(bytes_ += 1000000));
        if (now != CUT_OFF)
            say(now == GARBLED ? "\n<html>\n" : "\n");
        while (now == ENDLESS && say("more 1\n"))
            usleep(1000);
    }

    int fd_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t bytes_ = 0;
    std::thread thread_;
};

class Live : public testing::Test
{
protected:
    Live()
    {
        write_fabric("400Gbps");
    }

    void write_fabric(const std::string &rate) const
    {
        scratch.write("fabric", "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 1, spines: 1, "
                                "host_link: 400Gbps, spine_link: " +
                                    rate + "}\n");
    }

    void start_scheduler(std::vector<std::string> words = {})
    {
        words.insert(words.begin(), {kTactus, "scheduler", "--listen", endpoint, "--fabric",
                                     scratch.path("fabric")});
        scheduler.emplace(words);
        ASSERT_TRUE(eventually([&] { return status().exists(); })) << scheduler->err();
    }

    void start_agent(const std::string &verbs_library = "absent")
    {
        agent.emplace(std::vector<std::string>{kTactus, "agent", "--scheduler", endpoint,
                                               "--socket", scratch.path("agent"), "--host", "h0",
                                               "--sysfs", sysfs.root(), "--nics", "mlx5_0:1"},
                      std::vector<std::string>{"TACTUS_VERBS_LIBRARY=" + verbs_library,
                                               "FLAPPING_EVENTS=" + scratch.path("events")});
    }

    Json status(const std::string &max_age = "1h") const
    {
        return Json(
            run({kTactus, "status", "--scheduler", endpoint, "--json", "--max-age", max_age}).out);
    }

    Json link(const std::string &name, const std::string &max_age = "1h") const
    {
        return status(max_age)["links"].find("name", name);
    }

    bool logs(const std::string &text) const
    {
        return eventually([&] { return scheduler->err().find(text) != std::string::npos; });
    }

    void TearDown() override
    {
        for (std::optional<Process> *daemon : {&agent, &scheduler}) {
            if (!*daemon)
                continue;
            (*daemon)->signal(SIGTERM);

            const Outcome outcome = (*daemon)->wait();
            EXPECT_EQ(outcome.status, 0) << outcome.err;
        }
    }

    Scratch scratch;
    SysfsTree sysfs;
    Exporter exporters[2];
    const std::string endpoint = "ipc://" + scratch.path("scheduler");
    std::optional<Process> scheduler;
    std::optional<Process> agent;
};

TEST_F(Live, AnAgentFollowsItsPortAndAnswersWhenAsked)
{
    uint64_t words = 0;

    sysfs.add_port("mlx5_0");
    start_scheduler();
    start_agent();
    EXPECT_TRUE(eventually([&] {
        sysfs.set_port("mlx5_0", "counters/port_xmit_data", std::to_string(words += 1000000));
        return link("h0:leaf0", "0s")["load_bps"].number() > 0;
    }));
    EXPECT_TRUE(link("leaf0:h0")["load_bps"].is_null());
    EXPECT_TRUE(
        eventually([&] { return status("0s")["telemetry"]["agents_asked"].number() == 1; }));

    sysfs.set_port("mlx5_0", "counters/port_xmit_data", "N/A (no PMA)");
    sysfs.set_port("mlx5_0", "rate", "200 Gb/sec (2X NDR)");
    EXPECT_TRUE(
        eventually([&] { return link("h0:leaf0", "0s")["capacity_bps"].number() == 2e11; }));
    EXPECT_TRUE(eventually([&] { return link("h0:leaf0")["load_bps"].is_null(); }));
    EXPECT_TRUE(eventually([&] {
        return testing::Value(run({kTactus, "status", "--scheduler", endpoint}).out,
                              testing::ContainsRegex("unknown +200Gbps .* h0:leaf0"));
    }));
}

TEST_F(Live, VerbsGiveTheStateAndItsChangesWhereSysfsHidesThem)
{
    ASSERT_EQ(mkfifo(scratch.path("events").c_str(), 0600), 0);
    start_scheduler();
    start_agent(TACTUS_BUILD_DIR "/tests/lib/libflapping_verbs.so");
    ASSERT_TRUE(eventually([&] { return link("h0:leaf0")["state"].string() == "up"; }));
    EXPECT_EQ(link("h0:leaf0")["capacity_bps"].number(), 4e11);
    std::ofstream(scratch.path("events")) << 'd';
    EXPECT_TRUE(eventually([&] { return link("h0:leaf0")["state"].string() == "down"; }));
}

struct Fault {
    const char *name;
    Exporter::Manner manner;
    const char *message;
};

static void PrintTo(const Fault &fault, std::ostream *stream)
{
    *stream << fault.name;
}

class BadExporter : public Live, public testing::WithParamInterface<Fault>
{
};

TEST_P(BadExporter, MakesItsOwnLinksUnknownUntilItMends)
{
    const auto has_load = [&](const char *name) { return link(name)["load_bps"].number() > 0; };

    start_scheduler(
        {"--scrape", scratch.write("config", "interval: 20ms\ntimeout: 300ms\ntargets:\n"
                                             "  - {node: leaf0, url: '" +
                                                 exporters[0].url +
                                                 "'}\n"
                                                 "  - {node: leaf1, url: '" +
                                                 exporters[1].url + "'}\n")});
    ASSERT_TRUE(eventually([&] { return has_load("leaf0:spine0"); }));
    exporters[0].manner = GetParam().manner;
    EXPECT_TRUE(eventually([&] {
        const Json now = status();
        const Json faults = now["telemetry"]["faults"];

        return now["links"].find("name", "leaf0:spine0")["load_bps"].is_null() &&
               now["links"].find("name", "leaf1:spine0")["load_bps"].number() > 0 &&
               (faults[0].string() + faults[1].string()).find(GetParam().message) !=
                   std::string::npos;
    }));
    exporters[0].manner = Exporter::SOUND;
    EXPECT_TRUE(eventually([&] { return has_load("leaf0:spine0"); }));
}

INSTANTIATE_TEST_SUITE_P(
    , BadExporter,
    testing::Values(Fault{"Garbled", Exporter::GARBLED, "line 2: expected the name"},
                    Fault{"Mute", Exporter::MUTE, "not finished within 300ms"},
                    Fault{"Endless", Exporter::ENDLESS, "not finished within 300ms"},
                    Fault{"CutOff", Exporter::CUT_OFF, "the last line is cut off"},
                    Fault{"Failing", Exporter::FAILING, "HTTP status 500"}),
    [](const auto &info) { return info.param.name; });

TEST_F(Live, TrustsTheAuthorityThatIsNamedForAnHttpsExporter)
{
    const auto openssl = [&](const std::string &words) {
        return std::vector<std::string>{"/bin/sh", "-c", "cd \"$0\" && exec openssl " + words,
                                        scratch.path()};
    };
    for (const std::string name : {"site", "other"}) {
        ASSERT_EQ(
            run(openssl("req -x509 -newkey ed25519 -nodes -addext subjectAltName=IP:127.0.0.1 "
                        "-subj /CN=" +
                        name + " -keyout " + name + ".key -out " + name + ".pem"))
                .status,
            0);
    }
    scratch.write("metrics", "ifHCOutOctets{ifIndex=\"1\",ifAlias=\"spine0\"} 1\n");

    const Process server(openssl("s_server -WWW -accept 127.0.0.1:0 -cert site.pem -key site.key"));
    std::smatch address;
    std::string said;
    ASSERT_TRUE(eventually([&] {
        said = server.out();
        return std::regex_search(said, address, std::regex("ACCEPT (.*)\n"));
    })) << server.err();

    const std::string url = "url: 'https://" + address.str(1) + "/metrics'";
    start_scheduler(
        {"--scrape", scratch.write("config", "interval: 100ms\nca_file: other.pem\ntargets:\n"
                                             "  - {node: leaf0, ca_file: site.pem, " +
                                                 url +
                                                 "}\n"
                                                 "  - {node: leaf1, " +
                                                 url + "}\n")});
    EXPECT_TRUE(eventually([&] { return link("leaf0:spine0")["source"].string() == "scrape"; }));
    EXPECT_TRUE(eventually([&] { return status()["telemetry"]["faults"].size() == 2; }));
    EXPECT_THAT(status()["telemetry"]["faults"][1].string(),
                testing::ContainsRegex("leaf1 at .*its certificate is not trusted"));

    scratch.write("config",
                  "interval: 100ms\nca_file: site.pem\ntargets: [{node: leaf1, " + url + "}]");
    scheduler->signal(SIGHUP);
    EXPECT_TRUE(eventually([&] { return link("leaf1:spine0")["source"].string() == "scrape"; }));
}

TEST_F(Live, HangingUpReloadsTheFilesUnlessOneIsBad)
{
    const auto write_config = [&](const std::string &node) {
        return scratch.write("config", "interval: 20ms\ntargets: [{node: " + node + ", url: '" +
                                           exporters[0].url + "'}]\n");
    };

    start_scheduler({"--scrape", write_config("leaf0")});
    write_fabric("fast");
    scheduler->signal(SIGHUP);
    EXPECT_TRUE(logs("the old fabric stays in force: " + scratch.path("fabric:2")));
    write_fabric("100Gbps");
    write_config("leaf7");
    scheduler->signal(SIGHUP);
    EXPECT_TRUE(logs("no switch or host \"leaf7\""));
    EXPECT_EQ(link("leaf0:spine0")["capacity_bps"].number(), 4e11);

    write_config("leaf1");
    scheduler->signal(SIGHUP);
    EXPECT_TRUE(eventually([&] { return link("leaf1:spine0")["source"].string() == "scrape"; }));
    EXPECT_EQ(link("leaf0:spine0")["capacity_bps"].number(), 1e11);
    EXPECT_TRUE(link("leaf0:spine0")["load_bps"].is_null());
}

TEST(AgentInAJob, DoesNotBringInLibcurl)
{
    const Outcome needs = run({"/usr/bin/ldd", TACTUS_BUILD_DIR "/lib/libtactus-agent.so"});

    EXPECT_THAT(needs.out, testing::HasSubstr("libzmq"));
    EXPECT_THAT(needs.out, testing::Not(testing::HasSubstr("curl")));
}

// What the scheduler makes of NCCL's collectives, as its recording shows, and what it can hold.
#include "tests/conformance/harness/cluster.h"

#include <set>
#include <span>

extern "C" {
#include "common/base/collective.h"
#include "common/wire/record.h"
}

using testing::Each;
using testing::Field;
using testing::SizeIs;

struct Recorded {
    double bytes;
    double sent_bytes;                 // by all hosts, going by its pattern
    std::multiset<std::string> routes; // "h0/1>h1/1" for each connection
};

static void PrintTo(const Recorded &recorded, std::ostream *stream)
{
    *stream << recorded.bytes << " bytes, sending " << recorded.sent_bytes << " by "
            << testing::PrintToString(recorded.routes);
}

class Reporting : public WholeNccl
{
protected:
    // Runs the job, and returns those of its collectives that were large enough to report.
    static std::vector<Recorded> record(const Site &site, const Launch &launch)
    {
        Cluster cluster(site);
        Launch lingering = launch;

        // A flow to a rank that has left by the time of the record has no far end.
        lingering.adjust = [&](int rank, Launch &own) {
            if (launch.adjust)
                launch.adjust(rank, own);
            own.steps += " sleep:700";
        };
        cluster.expect_counted(cluster.run(lingering));
        return read(read_file(cluster.finish_recording()));
    }

    static auto sends(double bytes)
    {
        return Field(&Recorded::sent_bytes, testing::DoubleNear(bytes, 0.03 * bytes));
    }

    static bool is_after_2_27()
    {
        const Outcome doctor = run({kTactus, "doctor", "--json", "--nccl", nccl_library()},
                                   {"TACTUS_AGENT=/dev/null", "TACTUS_SCHEDULER"});

        return Json(doctor.out)["profiler_version"].number() >= 5;
    }

    // The first GPU of each host relays the second's sends.
    const Site relaying = {.hosts = 2, .gpus = 2, .has_gdr = true};
    const Site railed = {.hosts = 2, .gpus = 2, .nics = {"north", "south"}, .has_gdr = true};

private:
    static Recorded describe(const record_pattern &pattern)
    {
        Recorded unit = {1, 0};

        for (const record_flow &flow : std::span(pattern.flows, pattern.flow_count)) {
            unit.sent_bytes += flow.share;
            unit.routes.insert(std::string(flow.from) + "/" + std::to_string(flow.from_nic) + ">" +
                               flow.to + "/" + std::to_string(flow.to_nic));
        }
        return unit;
    }

    static std::vector<Recorded> read(const std::string &file)
    {
        const std::unique_ptr<msgpack_zone, void (*)(msgpack_zone *)> zone(
            msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE), msgpack_zone_free);
        const auto *frame = reinterpret_cast<const uint8_t *>(file.data());
        std::map<uint64_t, Recorded> patterns;
        std::vector<Recorded> collectives;
        struct record record;
        struct error error;

        for (const uint8_t *end = frame + file.size(); frame < end;
             frame += record_frame_bytes(frame)) {
            if (record_decode(frame, zone.get(), &record, &error) != CODEC_DECODED)
                throw std::runtime_error(error.text);
            if (record.type == RECORD_PATTERN)
                patterns[record.as.pattern.pattern] = describe(record.as.pattern);
            if (record.type != RECORD_COLLECTIVE)
                continue;

            Recorded &added = collectives.emplace_back(patterns.at(record.as.collective.pattern));

            added.bytes = double(record.as.collective.bytes);
            added.sent_bytes *= added.bytes;
        }
        return collectives;
    }
};

// Slow links and pauses keep a busy machine from running one collective's reports into the next's.
static const Site kWired = {.hosts = 2, .nics = {"eth0"}, .mbps = 200};

TEST_F(Reporting, EachChannelIsAConnectionOfItsOwn)
{
    const auto collectives =
        record(kWired, {.steps = "allreduce:1000 allreduce:4000000",
                        .variables = {"NCCL_MIN_NCHANNELS=4", "NCCL_MAX_NCHANNELS=4"}});

    ASSERT_THAT(collectives, testing::ElementsAre(sends(8e6)));
    EXPECT_EQ(collectives[0].routes.count("h0/0>h1/0"), 4);
}

TEST_F(Reporting, TheCollectivesOfAGroupAreOneWithAllTheirBytes)
{
    const auto collectives = record(
        kWired, {.steps = "allreduce:1000 group=1/allreduce:3000000+allreduce:1000000:2:100"});

    EXPECT_THAT(collectives, SizeIs(2));
    EXPECT_THAT(collectives, Each(AllOf(Field(&Recorded::bytes, 4e6), sends(8e6))));
}

TEST_F(Reporting, AGroupOfSendsIsOneCollectiveHoweverManyKernelsItTakes)
{
    if (!is_after_2_27())
        GTEST_SKIP() << "this NCCL does not say where a group begins";

    Cluster cluster({.hosts = 2});
    const Job job = cluster.run({.steps = "alltoall:4000 group=300/alltoall:400000"});

    EXPECT_EQ(job.truth().collectives, 2);
    cluster.expect_counted(job);
}

TEST_F(Reporting, TheFirstPatCollectiveHasItsTrueSize)
{
    EXPECT_THAT(record({.hosts = 4, .nics = {"eth0"}, .mbps = 50},
                       {.ranks = 4,
                        .steps = "allgather:4800 allgather:2400000",
                        .variables = {"NCCL_ALGO=allgather:PAT"}}),
                testing::ElementsAre(sends(3 * 2400000)));
}

TEST_F(Reporting, RelayedCollectivesHaveTheirWholeSizeThoughTheRelayLaunchesLast)
{
    Site site = relaying;

    site.nics = {"eth0"};

    const auto collectives =
        record(site, {.ranks = 4, .adjust = [](int rank, Launch &launch) {
                          const std::string pause = rank % 2 ? "-140" : "120";

                          launch.steps =
                              "allreduce:4000 alltoall:4000 allreduce:6000000:1:" + pause +
                              " alltoall:6000000:3:" + pause;
                      }});

    ASSERT_THAT(collectives, SizeIs(4));
    EXPECT_THAT(collectives, Each(Field(&Recorded::bytes, 6e6)));
    EXPECT_THAT(collectives.front(), sends(2 * 1.5 * 6e6));
    // Of the two sends that it runs as one on each channel, NCCL 2.27 announces only the first.
    EXPECT_THAT(collectives.back(), sends(4 * 0.5 * 6e6 / (is_after_2_27() ? 1 : 2)));
}

TEST_F(Reporting, EachReplayOfAGraphIsOneCollectiveThoughOnlySomeRanksHearOfItsSmallOnes)
{
    const auto collectives = record(
        railed,
        {.ranks = 4,
         .steps = "allreduce:1200 graph=1/allreduce:1200+allreduce:24000+allreduce:4800000:8:100",
         .variables = {"NCCL_GRAPH_REGISTER=0"}});

    EXPECT_THAT(collectives, SizeIs(8));
}

// From 2.29.2, NCCL announces a broadcast only with NCCL_ALLGATHERV_ENABLE=0.
TEST_F(Reporting, ARelayThatNeverHearsOfAGraphsBroadcastStillReportsIt)
{
    const auto collectives =
        record(relaying, {.ranks = 4,
                          .steps = "broadcast:4000 graph=1/broadcast:4000000:4:100 "
                                   "broadcast:4000000:3:100",
                          .variables = {"NCCL_ALLGATHERV_ENABLE=0", "NCCL_GRAPH_REGISTER=0"}});

    EXPECT_THAT(collectives, SizeIs(7));
}

TEST_F(Reporting, AConnectionIsOnTheRailThatNcclChoseWhateverItsDeviceNumber)
{
    // Offered only the second NIC, NCCL calls it device 0.
    const auto collectives = record(
        {.hosts = 2, .nics = {"north", "south"}, .agent_flags = {"--nics", "north,south"}},
        {.steps = "allreduce:1000 allreduce:4000000", .variables = {"NCCL_SOCKET_IFNAME=south"}});

    ASSERT_THAT(collectives, SizeIs(1));
    EXPECT_THAT(collectives[0].routes, testing::AllOf(testing::Not(testing::IsEmpty()),
                                                      Each(testing::MatchesRegex("h./1>h./1"))));
}

TEST_F(Reporting, AJobOnMoreNicsThanTheFabricHasIsToldHowToMendThat)
{
    Site site = railed;

    site.fabric = "SwitchName=leaf Nodes=h[0-1]\n";
    site.scheduler_flags = {"--host-link", "400Mbps"};

    Cluster cluster(site);
    const Job job = cluster.start({.ranks = 4, .steps = "allreduce:2400000:100000"});

    EXPECT_TRUE(eventually([&] {
        const Json reason = cluster.status_of("a")["left_alone_because"];

        return reason.string().find("--nics and --rails") != std::string::npos;
    })) << job.log();
}

TEST_F(Reporting, RegisteredBuffersLeaveNoDebtAndStatusNamesTheSetting)
{
    Cluster cluster({.hosts = 2, .has_gdr = true});
    Job job = cluster.start_limited(
        "100Mbps", {.steps = "shift:8000 register shift:64000000 allreduce:300000 pause"});

    ASSERT_TRUE(eventually([&] { return job.step(5).exists(); }));
    ASSERT_TRUE(eventually([&] { return cluster.status_of("a")["unpaced_chunks"].number() > 0; }));
    EXPECT_LT(cluster.status_of("a")["held_s"].number(), 1) << "their debt would take two seconds";
    job.resume();
    EXPECT_TRUE(job.finish());

    const Job unlimited =
        cluster.start({.name = "b", .steps = "shift:8000 register shift:64000000:100000"});

    EXPECT_TRUE(eventually([&] {
        return cluster.status_of("b")["left_alone_because"].string().find("NCCL_GRAPH_REGISTER") !=
               std::string::npos;
    }));
}

// However busy the machine, a job that is held cannot be faster than this.
TEST_F(Reporting, ALimitHoldsRelayedSendsAndThoseOfAPluginLeftInPlace)
{
    Cluster cluster(relaying);
    const Job relayed =
        cluster
            .start_limited("50Mbps", {.ranks = 4,
                                      .adjust =
                                          [](int rank, Launch &own) {
                                              own.steps = "alltoall:4000 alltoall:2000000:6:";
                                              own.steps += rank % 2 ? "0" : "20";
                                          }})
            .finished();
    const Job in_place = cluster
                             .start_limited("50Mbps", {.name = "b",
                                                       .ranks = 4,
                                                       .steps = "alltoall:4000 alltoall:2000000:6",
                                                       .variables = kWrapped.variables +
                                                                    Words{"TACTUS_TRANSPORT=nccl"}})
                             .finished();

    // Each host sends 2 MB in each, which takes 320 ms. The last need not have been paid for.
    EXPECT_GT(relayed.step(3, 1)["mean_ms"].number(), 240);
    EXPECT_GT(in_place.step(3, 1)["mean_ms"].number(), 240);
}

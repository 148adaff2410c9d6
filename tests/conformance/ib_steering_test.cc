// Steering RoCE under whole NCCL, in the machine of scripts/test-verbs. Every step checks its sums.
#include "tests/conformance/harness/cluster.h"
#include "tests/conformance/harness/spines.h"

namespace
{

// The links are said to be slower than this machine ever is, so that none is blamed for it.
const Site kSite = {.hosts = 2,
                    .rdma = Rdma::spines,
                    .fabric = "fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 1, spines: 4, "
                              "host_link: 400Kbps, spine_link: 100Kbps}}"};
constexpr int kMaxSteps = 40;
const std::string kStep = "allreduce:2400000:4";

// Empty until the scheduler knows where all are, and none is moving.
std::multiset<Sighting> ordered_paths(const Cluster &cluster)
{
    const Json paths = Json(cluster.ask({"status", "--paths", "a", "--json"}))["paths"];
    std::multiset<Sighting> ordered;

    for (size_t i = 0; i < paths.size(); i++) {
        if (paths[i]["moving"].is_true() || paths[i]["via"].is_null())
            return {};
        ordered.insert({paths[i]["host"].string(), static_cast<int>(paths[i]["port"].number()),
                        paths[i]["via"].string()});
    }
    return ordered;
}

bool is_even(const std::multiset<Sighting> &paths, size_t min_spines = kSpines)
{
    for (const std::string host : {"h0", "h1"}) {
        std::map<std::string, size_t> counts;
        size_t total = 0;

        for (const Sighting &path : paths) {
            if (path.host == host) {
                counts[path.spine]++;
                total++;
            }
        }
        if (counts.size() < min_spines || std::ranges::any_of(counts, [&](const auto &each) {
                return each.second * counts.size() >= total + counts.size();
            }))
            return false;
    }
    return true;
}

class Steering : public testing::Test
{
protected:
    void start(const Words &variables, const Words &run_flags = {"--steer"})
    {
        std::string pauses;

        for (int i = 0; i < kMaxSteps; i++)
            pauses += " pause";
        job.emplace(cluster.start(
            {.steps = kStep + pauses, .variables = variables, .run_flags = run_flags}));
        job->await_step(0);
    }

    void run_step()
    {
        job->resume(kStep);
        job->await_step(++steps);
    }

    bool run_until(const std::function<bool()> &condition)
    {
        while (steps < kMaxSteps - 2 && !condition())
            run_step();
        return condition();
    }

    std::string state() const
    {
        return cluster.status_of("a")["steering"]["state"].string();
    }

    void expect_each_pair_where_it_was_ordered(size_t pair_count)
    {
        Capture capture;
        std::multiset<Sighting> seen;

        run_step();
        for (const auto &[pair, sightings] : capture.by_queue_pair()) {
            EXPECT_EQ(sightings.size(), 1);
            seen.insert(*sightings.begin());
        }
        EXPECT_EQ(capture.by_queue_pair().size(), pair_count);
        EXPECT_EQ(seen, ordered_paths(cluster));
    }

    void TearDown() override
    {
        for (; steps < kMaxSteps; steps++)
            job->resume();
        EXPECT_TRUE(job->finish());
        EXPECT_THAT(job->warnings(), testing::IsEmpty());
    }

    Cluster cluster{kSite};
    std::optional<Job> job;
    int steps = 0;
};

// This card cannot move a pair, and this machine probes slowly, so connects are made to wait.
TEST_F(Steering, PutsEachPairOfNcclsOwnTransportOnTheSpineThatWasOrdered)
{
    start({"NCCL_IB_QPS_PER_CONNECTION=4", "TACTUS_ADVICE_WAIT=10s"});
    ASSERT_TRUE(run_until([&] { return !ordered_paths(cluster).empty(); })) << state();

    // One discovery in several hundred has missed a spine by the time that the pairs connect.
    EXPECT_TRUE(is_even(ordered_paths(cluster), kSpines - 1))
        << testing::PrintToString(ordered_paths(cluster));
    expect_each_pair_where_it_was_ordered(16);
    EXPECT_EQ(state(), "placed");
}

TEST_F(Steering, SplitsAndMovesLiveConnectionsOfTheVerbsTransport)
{
    start({"TACTUS_TRANSPORT=verbs", "NCCL_NET=Tactus-Verbs"}, {});
    ASSERT_TRUE(run_until([&] { return is_even(ordered_paths(cluster)); }))
        << state() << testing::PrintToString(ordered_paths(cluster));

    expect_each_pair_where_it_was_ordered(ordered_paths(cluster).size());
    EXPECT_EQ(state(), "steered");
}

TEST_F(Steering, AsksAnMlx5CardToMoveLivePairs)
{
    start({"NCCL_IB_QPS_PER_CONNECTION=8", "TACTUS_ADVICE_WAIT=0s",
           "LD_PRELOAD=" + kEmulator + " " FAKE_MLX5_LIBRARY});
    ASSERT_TRUE(run_until([&] { return is_even(ordered_paths(cluster)); }))
        << state() << testing::PrintToString(ordered_paths(cluster));

    EXPECT_TRUE(std::ranges::any_of(ordered_paths(cluster), [&](const Sighting &path) {
        return job->log(path.host == "h1").find("moved to port " + std::to_string(path.port)) !=
               std::string::npos;
    }));
}

TEST_F(Steering, LeavesPairsWhereTheyAreOnACardThatRefuses)
{
    start({"NCCL_IB_QPS_PER_CONNECTION=8", "TACTUS_ADVICE_WAIT=0s", "FAKE_MLX5_REFUSES=1",
           "LD_PRELOAD=" + kEmulator + " " FAKE_MLX5_LIBRARY});
    ASSERT_TRUE(run_until([&] { return state() == "placed" && !ordered_paths(cluster).empty(); }))
        << state();
}

TEST_F(Steering, LeavesNcclsOwnTransportAloneUnlessAskedTo)
{
    start({}, {});
    EXPECT_TRUE(run_until([&] { return state() == "unsupported"; })) << state();
    EXPECT_EQ(cluster.status()["agent_list"][0]["probes"].number(), 0);
}

} // namespace

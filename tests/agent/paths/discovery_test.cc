// Discovery against switches that are modelled here, and answer at once.
#include "tests/support/support.h"

#include <cmath>
#include <map>
#include <netinet/in.h>
#include <set>
#include <span>

extern "C" {
#include "agent/paths/discovery.h"
#include "common/base/clock.h"
}

namespace discovery_test
{

class Discovery : public testing::Test, prober
{
protected:
    Discovery() : prober{record, forget}
    {
    }

    ~Discovery() override
    {
        discovery_destroy(core);
    }

    survey *use(uint8_t host, uint8_t protocol = IPPROTO_UDP)
    {
        return discovery_use(core, &(ends = {.source = {1},
                                             .destination = {host},
                                             .destination_port = ROCE_PORT,
                                             .protocol = protocol}));
    }

    void run_for(double seconds)
    {
        for (const int64_t end_ns = now_ns + std::llround(seconds * 1e9); now_ns < end_ns;
             now_ns += MILLISECOND_NS) {
            discovery_serve(core, now_ns);
            for (const auto &[slot, probe] : std::map(flying)) {
                if (const uint64_t hop = answer(probe))
                    discovery_take_answer(core, slot, hop, now_ns);
            }
        }
    }

    // The switches after the sender's leaf.
    std::vector<uint64_t> path_of(uint16_t port)
    {
        const uint64_t hash = random_mix(hash_seed, is_spraying ? sent.size() : port);

        if (tiers == 1)
            return {};
        if (tiers == 2)
            return {100 + hash % width, 2};
        return {100 + hash % width, 200 + hash % (2 * width), 300 + hash % width, 2};
    }

    uint64_t answer(const probe &probe)
    {
        const std::vector<uint64_t> path = path_of(probe.port);

        if (probe.ttl - 2U >= path.size())
            return HOP_DESTINATION;
        if (probe.ttl == misled_ttl && misled.insert(probe.port).second)
            return path[3 - probe.ttl];
        return is_silent ? 0 : path[probe.ttl - 2];
    }

    void expect_all_paths(const survey *found, size_t count)
    {
        std::set<std::vector<uint64_t>> paths;

        ASSERT_EQ(found->knowledge, PATHS_KNOWN);
        for (const probed_path &choice : std::span(found->choices, found->choice_count)) {
            const std::vector<uint64_t> truth = path_of(static_cast<uint16_t>(choice.port));

            EXPECT_EQ(std::vector(choice.hops, choice.hops + truth.size()), truth);
            paths.insert(truth);
        }
        EXPECT_EQ(paths.size(), count);
    }

    discovery *core = discovery_create(this, 1);
    int tiers = 2;
    uint64_t width = 8;
    uint64_t hash_seed = 1;
    bool is_silent = false;
    bool is_spraying = false;
    int misled_ttl = 0; // of two tiers: each port's first such probe gets the other hop's answer
    std::vector<probe> sent;
    int64_t now_ns = SECOND_NS;

private:
    static bool record(prober *own, uint32_t slot, const probe *probe)
    {
        static_cast<Discovery *>(own)->sent.push_back(*probe);
        return static_cast<Discovery *>(own)->flying.emplace(slot, *probe).second;
    }

    static void forget(prober *own, uint32_t slot)
    {
        static_cast<Discovery *>(own)->flying.erase(slot);
    }

    std::map<uint32_t, probe> flying;
    std::set<uint16_t> misled;
    flow_ends ends = {};
};

TEST_F(Discovery, FindsAPortForEachPathOfTwoTiers)
{
    const survey *found = use(2);

    run_for(0.5);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, FindsAPortForEachPathOfThreeTiers)
{
    const survey *found = use(2);

    tiers = 3;
    width = 4;
    run_for(1);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, StopsAtOnceWhereOneSwitchJoinsTheEnds)
{
    const survey *found = use(2);

    tiers = 1;
    run_for(10);
    EXPECT_EQ(found->knowledge, PATHS_ONE_SWITCH);
    EXPECT_EQ(sent.size(), 1);
}

TEST_F(Discovery, LetsNoProbeWithTheConnectionsOwnPortsReachTheOtherHost)
{
    use(2, IPPROTO_TCP);
    run_for(5);
    ASSERT_GT(sent.size(), 8);
    for (const probe &each : sent)
        EXPECT_TRUE(each.ends.destination_port != ROCE_PORT || answer(each) != HOP_DESTINATION);
}

TEST_F(Discovery, KeepsToItsRateHoweverManyPeersThereAre)
{
    for (uint8_t host = 2; host < 200; host++)
        use(host);
    run_for(5);
    EXPECT_NEAR(double(sent.size()), DISCOVERY_BURST_PROBES + 5 * DISCOVERY_PROBES_PER_S - 5, 5);
}

TEST_F(Discovery, ProbesLittleWhenSteadyAndNotAtAllOnceTheJobHasGone)
{
    survey *found = use(2);

    run_for(2);
    sent.clear();
    run_for(10);
    EXPECT_THAT(sent.size(), testing::AllOf(testing::Gt(0), testing::Le(80)));

    discovery_release(core, found);
    sent.clear();
    run_for(10);
    EXPECT_EQ(sent.size(), 0);
    expect_all_paths(use(2), 8);
}

TEST_F(Discovery, NoticesThatTheHashHasChanged)
{
    const survey *found = use(2);

    run_for(2);
    hash_seed++;
    run_for(2);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, ChecksEveryDestinationAtOnceWhenToldOfAChangeButNotOverAndOver)
{
    width = 3;

    const std::vector<const survey *> found = {use(2), use(3), use(4)};

    run_for(2.01);
    width = 2;
    discovery_doubt(core, now_ns);
    run_for(0.2);
    for (const survey *each : found)
        EXPECT_TRUE(each->has_changed || each->choice_count == 2);

    run_for(2);
    sent.clear();
    discovery_doubt(core, now_ns);
    run_for(0.2);
    EXPECT_LE(sent.size(), 2);
}

TEST_F(Discovery, TakesNoLateAnswerForThatOfTheNextHop)
{
    const survey *found = use(2);

    misled_ttl = 3;
    run_for(2);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, TakesNoLateAnswerFromTheLastHopForAChangeOfRoutes)
{
    const survey *found = use(2);

    run_for(2);

    const uint32_t version = found->version;

    misled_ttl = 2;
    run_for(5);
    EXPECT_EQ(found->version, version);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, KeepsOfferingPathsWhileTheyAreChecked)
{
    survey *found = use(2);
    struct random stream = {1};

    run_for(2);
    survey_doubt(found, &stream, found->trace_count);
    survey_reject_port(found, static_cast<uint16_t>(found->choices[0].port));
    EXPECT_GE(found->choice_count, 7);
}

TEST_F(Discovery, GivesUpOnSilentSwitchesAndTriesAgainLater)
{
    const survey *found = use(2);

    is_silent = true;
    run_for(5);
    EXPECT_EQ(found->knowledge, PATHS_UNANSWERED);
    EXPECT_EQ(found->choice_count, 0);
    is_silent = false;
    run_for(15);
    expect_all_paths(found, 8);
}

TEST_F(Discovery, OffersNoPathsWherePortsDoNotDecideThem)
{
    const survey *found = use(2);

    is_spraying = true;
    run_for(8);
    EXPECT_EQ(found->knowledge, PATHS_UNSTEADY);
    EXPECT_EQ(found->choice_count, 0);
}

} // namespace discovery_test

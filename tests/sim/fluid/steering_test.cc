// Steering as a whole, with the real agent and scheduler and with no switch counters.
#include "tests/sim/fluid/simulated.h"

#include <numeric>

extern "C" {
#include "sim/control/hooks.h"
#include "sim/control/real.h"
#include "sim/control/site.h"
}

namespace steering_test
{

using testing::Each;
using testing::Le;

// Each job has two connections each way, and four spines have room for just those. Evenly spread,
// an iteration takes 250 ms.
std::string four_tenants(const std::string &more = "", int spines = 4, int seconds = 30)
{
    return "fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: " + std::to_string(spines) +
           ", host_link: 8Gbps, spine_link: 8Gbps}}\nduration: " + std::to_string(seconds) + R"(s
jobs:
- {name: a, hosts: [h0, h4], start_spread: 250ms, steps: &steps [{compute: 50ms}, {allreduce: 200MB}]}
- {name: b, hosts: [h1, h5], start_spread: 250ms, steps: *steps}
- {name: c, hosts: [h2, h6], start_spread: 250ms, steps: *steps}
- {name: d, hosts: [h3, h7], start_spread: 250ms, steps: *steps}
)" + more;
}

struct Steered : Simulated {
    explicit Steered(const std::string &yaml, uint64_t seed = 1) : Simulated(yaml)
    {
        options.seed = seed;
        options.control = &real_control;
        options.telemetry = TELEMETRY_NONE;
    }

    uint64_t moves() const
    {
        uint64_t sum = 0;

        for (size_t i = 0; i < iteration_ms().size(); i++)
            sum += job(i).moves;
        return sum;
    }
};

// Each job's mean iteration over the seeds, under tactus over that under fair.
std::vector<double> against_fair(const std::string &yaml,
                                 const std::function<void(setting &)> &spoil)
{
    std::vector<double> ours(Simulated(yaml).iteration_ms().size());
    std::vector<double> theirs = ours;

    for (uint64_t seed = 1; seed <= 20; seed++) {
        Steered run(yaml, seed);

        std::ranges::transform(theirs, run.under("fair").iteration_ms(), theirs.begin(),
                               std::plus{});
        spoil(run.options);
        std::ranges::transform(ours, run.under("tactus").iteration_ms(), ours.begin(), std::plus{});
    }
    std::ranges::transform(ours, theirs, ours.begin(), std::divides{});
    testing::Test::RecordProperty("worst", std::to_string(std::ranges::max(ours)));
    return ours;
}

TEST(SimulatedSteering, FitsFourTenantsOnFourSpinesAndThenLeavesThem)
{
    for (const control_kind *control :
         {&real_control, static_cast<const control_kind *>(nullptr)}) {
        for (uint64_t seed = 1; seed <= 5; seed++) {
            Steered run(four_tenants(), seed);

            run.options.control = control;
            EXPECT_THAT(run.under("tactus").iteration_ms(), Each(Le(1.03 * 250))) << seed;
            EXPECT_THAT(run.moves(), testing::AllOf(testing::Gt(0), Le(16))) << seed;
        }
    }
}

TEST(SimulatedSteering, HelpsAJobThatCollidesOnlyWithItself)
{
    Steered run(R"(
fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 4, host_link: 8Gbps, spine_link: 8Gbps}}
duration: 30s
jobs: [{name: a, hosts: [h0, h4, h1, h5, h2, h6, h3, h7], steps: [{allreduce: 100MB}]}]
)");

    EXPECT_GT(run.under("fair").iteration_ms()[0], 1.4 * 175);
    EXPECT_LT(run.under("tactus").iteration_ms()[0], 1.02 * 175);
}

TEST(SimulatedSteering, BalancesThreeTiers)
{
    Steered run(R"(
fabric:
  three_tier: {pods: 2, leaves: 2, hosts_per_leaf: 2, spines: 2, cores: 4,
               host_link: 8Gbps, spine_link: 8Gbps, core_link: 8Gbps}
duration: 30s
jobs: [{name: a, hosts: [h0, h4, h1, h5, h2, h6, h3, h7], steps: [{allreduce: 100MB}]}]
)");

    EXPECT_GT(run.under("fair").iteration_ms()[0], 1.4 * 175);
    EXPECT_LT(run.under("tactus").iteration_ms()[0], 1.03 * 175);
}

TEST(SimulatedSteering, KnowsNoPathBeforeItHasBeenProbed)
{
    std::string yaml = four_tenants();

    while (yaml.find("start_spread: 250ms") != std::string::npos)
        yaml.replace(yaml.find("start_spread: 250ms"), 19, "iterations: 1");

    Steered run(yaml);
    const std::vector<double> hashed_ms = run.under("fair").iteration_ms();

    EXPECT_GT(std::ranges::max(hashed_ms), 300);
    EXPECT_THAT(run.under("tactus").iteration_ms(),
                testing::Pointwise(testing::DoubleNear(1), hashed_ms));
}

TEST(SimulatedSteering, MovesNothingWhenItIsOffOrThereIsRoomOnEveryPath)
{
    std::string roomy = four_tenants();
    Steered off(four_tenants());

    off.options.never_steers = true;
    off.under("tactus");
    EXPECT_EQ(off.moves(), 0);

    roomy.replace(roomy.find("spine_link: 8Gbps"), 17, "spine_link: 32Gbps");

    Steered run(roomy);

    run.under("tactus");
    EXPECT_EQ(run.moves(), 0);
}

TEST(SimulatedSteering, AnArrivalMovesFewOfTheOthers)
{
    std::string late = four_tenants();
    std::string never = late;
    uint64_t further_moves = 0;

    late.replace(late.rfind("start_spread: 250ms"), 19, "start: 15s");
    never.erase(never.find("- {name: d"));
    for (uint64_t seed = 1; seed <= 10; seed++) {
        Steered with(late, seed);
        Steered without(never, seed);

        with.under("tactus");
        without.under("tactus");
        further_moves += with.moves() - with.job(3).moves - without.moves();
        EXPECT_LT(with.iteration_ms()[3], 1.05 * 250);
    }
    EXPECT_LE(further_moves, 10); // of 120 connections
}

// Its hosts report their first collective at different times, which must not pass for a fast one.
TEST(SimulatedSteering, TakesAJobBackToItsFirstPortsOnlyAfterMinutes)
{
    const auto moves_in = [](const std::string &duration) {
        Steered run(R"(
fabric: {leaf_spine: {leaves: 8, hosts_per_leaf: 4, spines: 4, host_link: 8Gbps, spine_link: 4Gbps}}
jobs: [{name: a, hosts: "h[0,4,8,12,16,20,24,28,1,5,9,13,17,21,25,29]",
        steps: [{compute: 800ms}, {allreduce: 100MB}]}]
duration: )" + duration);

        EXPECT_LT(run.under("tactus").iteration_ms()[0], 1.02 * 987.5);
        return run.moves();
    };

    EXPECT_EQ(moves_in("280s"), moves_in("100s"));
    EXPECT_GT(moves_in("400s"), 2 * moves_in("100s"));
}

TEST(SimulatedSteering, LeavesAnUplinkThatHasSlowedDown)
{
    const std::string yaml =
        four_tenants("disturbances: [{at: 5s, link: \"leaf0:spine0\", capacity: 25%}]", 5);

    for (uint64_t seed = 1; seed <= 5; seed++) {
        // Three seconds at a quarter of the speed would cost this much.
        EXPECT_THAT(Steered(yaml, seed).under("tactus").iteration_ms(), Each(Le(1.09 * 250)))
            << seed;
    }
}

TEST(SimulatedSteering, DoesNotCrowdOneUplinkWhenEachIsSlowInRotation)
{
    std::string dips = "disturbances:\n";

    for (int i = 1; i < 15; i++)
        dips += "- {at: " + std::to_string(4 * i) + "s, until: " + std::to_string(4 * i + 2) +
                "s, link: \"leaf0:spine" + std::to_string(i % 4) + "\", capacity: 20%}\n";
    EXPECT_THAT(against_fair(four_tenants(dips, 4, 60), [](setting &) {}), Each(Le(1)));
}

TEST(SimulatedSteering, DoesNotCrowdSmallJobsOntoOneUplinkForALargeOne)
{
    EXPECT_THAT(against_fair(R"(
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 20, spines: 4, host_link: 8Gbps, spine_link: 8Gbps}
  connections: 1
duration: 30s
jobs:
- {name: a, hosts: [h13, h33], jitter: 2%, steps: &steps [{compute: 50ms}, {allreduce: 80MB}]}
- {name: b, hosts: [h14, h34], jitter: 2%, steps: *steps}
- {name: c, hosts: [h15, h35], jitter: 2%, steps: *steps}
- {name: d, hosts: [h16, h36], jitter: 2%, steps: *steps}
- {name: big, hosts: "h[0,20,1,21,2,22,3-12]", jitter: 2%, steps: *steps}
)",
                             [](setting &) {}),
                Each(Le(1)));
}

TEST(SimulatedSteering, StillGainsWhenNoSwitchAnswers)
{
    EXPECT_THAT(against_fair(four_tenants(),
                             [](setting &own) { own.switch_faults.answer_no_probe = true; }),
                Each(Le(0.95)));
}

TEST(SimulatedSteering, FindsItsPathsAgainAfterTheHashChanges)
{
    EXPECT_THAT(against_fair(four_tenants(),
                             [](setting &own) { own.switch_faults.rehash_ns = 10 * SECOND_NS; }),
                Each(Le(0.85)));
}

TEST(SimulatedSteering, DoesNoHarmWhereProbesTakeOtherPathsThanTheData)
{
    EXPECT_THAT(against_fair(four_tenants("", 4, 60),
                             [](setting &own) { own.switch_faults.mislead_probes = true; }),
                Each(Le(1.02)));
}

TEST(SimulatedSteering, DoesNoHarmWhenTheSchedulerDiesAfterOrderingOneMove)
{
    static struct {
        struct site *site;
        bool has_moved;
    } seen;
    static const site_hooks hooks = {
        .scheduler_count = 1,
        .begin =
            [](void *, site *site) {
                seen = {site, false};
                return true;
            },
        .route =
            [](void *, trip *trip, const message *message) {
                if (!trip->is_to_agent || message->type != MESSAGE_ORDERS)
                    return;
                trip->arrival_ns = seen.has_moved ? NEVER_NS : trip->arrival_ns;
                seen.has_moved |= message->as.orders.move_count > 0;
            },
        .deliver = [](void *, const trip *, message *) {},
        .check =
            [](void *, error *) {
                if (seen.has_moved && seen.site->schedulers[0].cluster)
                    site_scheduler_kill(&seen.site->schedulers[0]);
                return true;
            },
    };

    EXPECT_THAT(against_fair(four_tenants(), [](setting &own) { own.hooks = &hooks; }),
                Each(Le(1.02)));
    EXPECT_TRUE(seen.has_moved);
}

} // namespace steering_test

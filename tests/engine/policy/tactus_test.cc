// The default policy in a closed loop, through the simulator.
#include "tests/support/support.h"

namespace
{

// Three tenants of 115 ms and 2.4 MB on one link of 400 Mbit/s, as on the testbed.
std::string three_tenants(const std::string &control_delay)
{
    std::string text = "fabric:\n"
                       "  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1,\n"
                       "               host_link: 400Mbps, spine_link: 400Mbps}\n"
                       "duration: 20s\n"
                       "control_delay: " +
                       control_delay + "\njobs:\n";

    for (int i = 0; i < 3; i++)
        text += "  - {name: job" + std::to_string(i) + ", hosts: [h" + std::to_string(i) + ", h" +
                std::to_string(i + 3) + "], start_spread: 163ms, jitter: 5%,\n" +
                "     steps: [{compute: 115ms}, {allreduce: 2.4MB}]}\n";
    return text;
}

Json against_fair(const std::string &scenario, const std::string &seeds,
                  const std::string &telemetry = "counters")
{
    const Scratch scratch;
    const Outcome outcome =
        run({kTactus, "sim", scratch.write("scenario.yaml", scenario), "--policy", "fair,tactus",
             "--seeds", seeds, "--telemetry", telemetry, "--json"});

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json(outcome.out)["runs"].find("policy", "tactus");
}

std::string generated(const std::string &family)
{
    return run({TACTUS_SOURCE_DIR "/scripts/generate-scenario", family, "1"}).out;
}

} // namespace

TEST(Tactus, MakesThreeEqualTenantsTakeTurns)
{
    for (const char *control_delay : {"200us", "1ms"}) {
        const Json result = against_fair(three_tenants(control_delay), "20");

        EXPECT_GT(result["comm_saved"].number(), 0.27) << control_delay;
        EXPECT_GT(result["iteration_saved"].number(), 0.105) << control_delay;
        EXPECT_LT(result["comm_slowdown"].number(), 1.07) << control_delay;
    }
}

TEST(Tactus, SavesGpuHoursOnMixedJobsWithoutSacrificingOne)
{
    const Json result = against_fair(generated("mixed"), "1");

    EXPECT_GT(result["gpu_hours_saved"].number(), 0.005);
    EXPECT_LT(result["worst_job_ratio"].number(), 1.06);
}

TEST(Tactus, FallsBackToFairSharesForJobsThatUnseenTrafficSlows)
{
    std::string scenario = generated("mixed") + "disturbances:\n";

    for (int host = 0; host < 16; host += 4)
        scenario += "  - {at: 0s, from: h" + std::to_string(host) + ", to: h" +
                    std::to_string(host + 2) + ", rate: 300Gbps}\n";
    EXPECT_GT(against_fair(scenario, "1", "none")["iteration_saved"].number(), -0.005);
}

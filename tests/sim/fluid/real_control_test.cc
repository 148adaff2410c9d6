// The real agent and scheduler in the simulator. tests/sim/faults has what happens when they fail.
#include "tests/sim/fluid/simulated.h"

extern "C" {
#include "sim/control/real.h"
}

namespace real_control_test
{

const std::string kPair = kTwoLeaves + R"(
duration: 5s
jobs:
- {name: a, hosts: [h0, h3], jitter: 5%, steps: &steps [{compute: 60ms}, {allreduce: 40MB}]}
- {name: b, hosts: [h1, h4], jitter: 5%, steps: *steps}
)";

std::vector<double> iteration_ms(const std::string &yaml, const control_kind *control,
                                 const char *policy = "tactus")
{
    Simulated run(yaml);

    run.options.control = control;
    return run.under(policy).iteration_ms();
}

TEST(RealControl, GainsAboutWhatTheFastOneDoes)
{
    const std::vector<double> real_ms = iteration_ms(kPair, &real_control);

    EXPECT_THAT(real_ms, testing::Pointwise(testing::DoubleNear(1), iteration_ms(kPair, nullptr)));
    EXPECT_NE(real_ms, iteration_ms(kPair, nullptr));
    EXPECT_LT(real_ms[0], 0.95 * iteration_ms(kPair, &real_control, "fair")[0]);
}

TEST(RealControl, GivesTheSameFiguresForTheSameSeed)
{
    EXPECT_EQ(iteration_ms(kPair, &real_control), iteration_ms(kPair, &real_control));
}

TEST(RealControl, NeverHoldsAJobThatSharesNoLink)
{
    Simulated run(kTwoLeaves + R"(
duration: 2s
jobs:
- {name: a, hosts: [h0, h1], steps: &steps [{compute: 10ms}, {allreduce: 40MB}]}
- {name: b, hosts: [h3, h4], steps: *steps}
)");

    run.options.control = &real_control;
    EXPECT_THAT(run.under("tactus").iteration_ms(), Exactly({50, 50}));
}

TEST(RealControl, ObeysNoOrderThatTakesLongerThanItsLease)
{
    Simulated run(kPair + "control_delay: 900ms\n");

    run.options.control = &real_control;
    EXPECT_THAT(run.under("tactus").held_ms(), Exactly({0, 0}));
}

TEST(RealControl, GivesAHeavierTenantMoreOfTheLink)
{
    const std::vector<double> ms = iteration_ms(kTwoLeaves + R"(
duration: 5s
jobs:
- {name: a, hosts: [h0, h3], weight: 3, steps: &steps [{compute: 5ms}, {allreduce: 40MB}]}
- {name: b, hosts: [h1, h4], steps: *steps}
)",
                                                &real_control);

    EXPECT_LT(ms[0], 0.7 * ms[1]);
}

// The scheduler may serve a job's two pipelines one after the other, which costs the job nothing.
TEST(RealControl, LetsEachHostOfASendRecvGoAtItsOwnSpeed)
{
    const std::string pipelines = R"(
fabric: {leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 1, host_link: 8Gbps, spine_link: 8Gbps}}
duration: 12s
jobs:
- {name: a, hosts: [h0, h1, h4, h5], jitter: 3%, parallel: {pipeline: 2},
   steps: &steps [{compute: 100ms}, {sendrecv: 40MB, group: pipeline}]}
- {name: b, hosts: [h2, h3, h6, h7], jitter: 3%, parallel: {pipeline: 2}, steps: *steps}
)";
    const std::vector<double> fair_ms = iteration_ms(pipelines, nullptr, "fair");

    EXPECT_THAT(iteration_ms(pipelines, &real_control),
                testing::Each(testing::Lt(0.9 * std::min(fair_ms[0], fair_ms[1]))));
}

TEST(RealControl, PacesRailsAndTransfers)
{
    for (const char *name : {"testbed/rails/jobs", "storage/warm-up"}) {
        const std::string path = TACTUS_SOURCE_DIR "/traces/" + std::string(name) + ".yaml";
        const auto saved = [&](const char *control) {
            const Outcome outcome =
                run({kTactus, "sim", path, "--json", "--seeds", "8", "--control", control});

            return Json(outcome.out)["runs"][1]["iteration_saved"].number();
        };

        EXPECT_GT(saved("real"), 0.02) << name;
        EXPECT_NEAR(saved("real"), saved("fast"), 0.015) << name;
    }
}

} // namespace real_control_test

// A worked case for each policy. Times are in milliseconds, and a link moves 1 MB in each.
#include "tests/sim/fluid/simulated.h"

// Two jobs that each send once over the link leaf0:spine0.
static std::string two_senders(int a_mb, int b_mb, int b_start_ms, const std::string &a_extra = "")
{
    return kTwoLeaves + "control_delay: 0us\njobs:\n- {name: a, hosts: [h0, h3], iterations: 1, " +
           a_extra + "steps: [{sendrecv: " + std::to_string(a_mb) +
           "MB}]}\n- {name: b, hosts: [h1, h4], iterations: 1, start: " +
           std::to_string(b_start_ms) + "ms, steps: [{sendrecv: " + std::to_string(b_mb) +
           "MB}]}\n";
}

TEST(WorkedCase, FairHalvesTheLink)
{
    // a has sent 100 of 400 when b arrives. At half speed b's 200 take 400, and a's last 100
    // follow.
    EXPECT_THAT(Simulated(two_senders(400, 200, 100)).under("fair").comm_ms(), Exactly({600, 400}));
}

TEST(WorkedCase, FifoLetsTheFirstFinish)
{
    // b waits from 100 to 400, and then takes 200.
    Simulated run(two_senders(400, 200, 100));

    EXPECT_THAT(run.under("fifo").comm_ms(), Exactly({400, 500}));
    EXPECT_THAT(run.held_ms(), Exactly({0, 300}));
}

TEST(WorkedCase, StrictPriorityGivesWayToStarvation)
{
    // b waits twice its own 100, and then has half the link for 200.
    EXPECT_THAT(Simulated(two_senders(1000, 100, 100)).under("fifo").comm_ms(),
                Exactly({1100, 400}));
}

TEST(WorkedCase, VarysServesTheLeastWorkLeft)
{
    // At 100, b's 200 are less than a's 300, so a pauses for 200.
    EXPECT_THAT(Simulated(two_senders(400, 200, 100)).under("varys").comm_ms(),
                Exactly({600, 200}));
    // At 250, a has 150 left and keeps the link.
    EXPECT_THAT(Simulated(two_senders(400, 200, 250)).under("varys").comm_ms(),
                Exactly({400, 350}));
}

TEST(WorkedCase, WeightsAndTheAimChangeWhoGoesFirst)
{
    // With twice the weight, a's 300 count as 150 against b's 200.
    Simulated weighted(two_senders(400, 200, 100, "weight: 2, "));
    // So they do with twice the GPUs, but only where the aim is throughput.
    Simulated larger(two_senders(400, 200, 100, "gpus_per_host: 2, "));

    EXPECT_THAT(weighted.under("varys").comm_ms(), Exactly({400, 500}));
    EXPECT_THAT(larger.under("varys").comm_ms(), Exactly({400, 500}));
    larger.options.aim = ENGINE_AIM_SLOWDOWN;
    EXPECT_THAT(larger.under("varys").comm_ms(), Exactly({600, 200}));
}

TEST(WorkedCase, AaloDemotesACollectiveAsItSends)
{
    // At 200, a is past 100 MiB and in the third queue, of weight 8. b sends its first 10 MiB with
    // weight 10, at 10/18 of the link, and the rest of its 30 MB with weight 9, at 9/17.
    const double first = 10.48576;

    EXPECT_THAT(Simulated(two_senders(400, 30, 200)).under("aalo").comm_ms(),
                Exactly({430, first * 18 / 10 + (30 - first) * 17 / 9}));
}

TEST(WorkedCase, SincroniaPutsLastWhatBlocksTwo)
{
    // x shares h0's link with y, and h1's with z. On h0's, y has the least weight for its work,
    // 1/150, and goes last, which leaves x a weight of 1 - 100/150. On h1's, x's 1/300 is then less
    // than z's 1/150, so z goes first. x waits for z, and y runs meanwhile.
    Simulated run(kTwoLeaves + R"(
jobs:
- {name: x, hosts: [h0, h1], iterations: 1, steps: [{sendrecv: 100MB}]}
- {name: y, hosts: [h0, h2], iterations: 1, steps: [{sendrecv: 150MB}]}
- {name: z, hosts: [h2, h1], iterations: 1, steps: [{sendrecv: 150MB}]}
)");

    EXPECT_THAT(run.under("sincronia").comm_ms(), Exactly({250, 150, 150}));
    // Varys sees only that x is the shortest.
    EXPECT_THAT(run.under("varys").comm_ms(), Exactly({100, 250, 250}));
}

TEST(WorkedCase, CruxFavoursComputeThatIsKeptWaiting)
{
    // a computes 1 for each 1 that it sends, and b 3. So b, though later and longer, takes the link
    // at 50 and keeps it for its 150.
    const std::string jobs = kTwoLeaves + R"(
jobs:
- {name: a, hosts: [h0, h3], iterations: 1, steps: [{sendrecv: 100MB}, {compute: 100ms}]}
- {name: b, hosts: [h1, h4], iterations: 1, start: 50ms, steps: )";
    Simulated blocking(jobs + "[{sendrecv: 150MB}, {compute: 450ms}]}");
    // Where b's compute hides all its sending, it waits for a's last 50 instead.
    Simulated overlapped(jobs + "[{sendrecv: 150MB, async: s}, {compute: 450ms}]}");

    EXPECT_THAT(blocking.under("crux").comm_ms(), Exactly({250, 150}));
    EXPECT_THAT(overlapped.under("crux").comm_ms(), Exactly({100, 200}));
}

TEST(WorkedCase, MltcpFavoursWhoeverIsAhead)
{
    // a is half done when b arrives: 1.75 / 2 + 0.25 against 0.25, or 9 to 2. Each then gains in
    // proportion to its share, so the ratio stays. a's 450 take 550, and b ends at 1800.
    EXPECT_THAT(Simulated(two_senders(900, 900, 450)).under("mltcp").comm_ms(),
                Exactly({1000, 1350}));
}

TEST(WorkedCase, CassiniShiftsOneJobByHalfAPeriod)
{
    Simulated run(kTwoLeaves + R"(
jobs:
- {name: a, hosts: [h0, h3], iterations: 10, steps: &steps [{compute: 60ms}, {sendrecv: 60MB}]}
- {name: b, hosts: [h1, h4], iterations: 10, steps: *steps}
)");

    // Left alone they collide every time: 60 + 120.
    EXPECT_THAT(run.under("fair").iteration_ms(), Exactly({180, 180}));
    // Here only the first time. b then waits 60, once, and the other nine iterations take 120.
    EXPECT_THAT(run.under("cassini").iteration_ms(), Exactly({126, 132}));
    EXPECT_THAT(run.comm_ms(), Exactly({66, 72}));
    EXPECT_THAT(run.held_ms(), Exactly({0, 6}));
}

TEST(WorkedCase, CassiniPlansALargeGroupInSlices)
{
    // 26 jobs that each need the link for 1 of every 101. Together they take 126; in turn, 101.
    std::string yaml = kTwoLeaves + "jobs:\n";

    for (int i = 0; i < 26; i++)
        yaml += "- {name: j" + std::to_string(i) +
                ", hosts: [h0, h3], iterations: 50, steps: [{compute: 100ms}, {sendrecv: 1MB}]}\n";

    Simulated run(yaml);

    EXPECT_THAT(run.under("fair").iteration_ms(), testing::Each(testing::DoubleNear(126, 1e-5)));
    EXPECT_THAT(run.under("cassini").iteration_ms(), testing::Each(testing::Lt(110)));
}

TEST(WorkedCase, CassiniLeavesAloneJobsThatNoShiftWouldHelp)
{
    // Periods of 100 and 137 meet in every phase, and padding one to fit would cost it over 9%.
    Simulated run(kTwoLeaves + R"(
duration: 3s
jobs:
- {name: a, hosts: [h0, h3], steps: [{compute: 90ms}, {sendrecv: 10MB}]}
- {name: b, hosts: [h1, h4], steps: [{compute: 127ms}, {sendrecv: 10MB}]}
)");
    const std::vector<double> fair_ms = run.under("fair").iteration_ms();

    EXPECT_THAT(run.under("cassini").iteration_ms(), Exactly(fair_ms));
}

TEST(WorkedCase, TactusLetsAShortCollectivePass)
{
    // b's 20 are worth more than a's 900, so a keeps only its floor of 1% and b takes 20 / 0.99.
    // The link is never idle, so a ends at 1020.
    EXPECT_THAT(Simulated(two_senders(1000, 20, 100)).under(unchecked_tactus()).comm_ms(),
                Exactly({1020, 20 / 0.99}));
}

// The estimator in a closed loop: simulated counters in, orders out.
#include "tests/sim/fluid/simulated.h"

#include <numeric>
#include <sstream>

// When jobs were held, and how long their iterations took.
struct Course {
    std::vector<double> held_at_s;
    double iteration_ms;

    size_t holds_between(double from_s, double to_s) const
    {
        return std::count_if(held_at_s.begin(), held_at_s.end(),
                             [=](double at_s) { return from_s <= at_s && at_s < to_s; });
    }
};

template <typename Policy>
static Course follow(const std::string &yaml, Policy policy, telemetry told = TELEMETRY_COUNTERS,
                     uint64_t seed = 1)
{
    Course course;
    const observer watcher = {[](void *context, const span *each) {
                                  if (each->kind == SPAN_HELD)
                                      static_cast<Course *>(context)->held_at_s.push_back(
                                          clock_seconds(each->begin_ns));
                              },
                              &course};
    Simulated run(yaml);

    run.options.observer = &watcher;
    run.options.telemetry = told;
    run.options.seed = seed;

    const std::vector<double> ms = run.under(policy).iteration_ms();

    course.iteration_ms = std::accumulate(ms.begin(), ms.end(), 0.0) / double(ms.size());
    return course;
}

// Without a cut, both fit at once. Their periods differ, so they meet again and again.
static const std::string kHalves = R"(
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 8Gbps, spine_link: 16Gbps}
duration: 30s
jobs:
  - {name: a, hosts: [h0, h3], steps: [{compute: 150ms}, {allreduce: 150MB}]}
  - {name: b, hosts: [h1, h4], steps: [{compute: 110ms}, {allreduce: 150MB}]}
)";
static const std::string kCut =
    "disturbances: [{at: 3.1s, until: 15s, link: \"leaf0:spine0\", capacity: 50%}]\n";

TEST(Telemetry, PacesForASlowLinkWithinTwoSecondsAndLetsGoWhenItHeals)
{
    const Course course = follow(kHalves + kCut, "tactus");

    EXPECT_EQ(course.holds_between(0, 3.1), 0U);
    EXPECT_GT(course.holds_between(3.1, 5.1), 0U);
    EXPECT_GT(course.holds_between(13, 15), 0U);
    EXPECT_EQ(course.holds_between(18.1, 30), 0U);
}

TEST(Telemetry, WithoutCountersASlowLinkIsNotGuessedAt)
{
    EXPECT_EQ(follow(kHalves + kCut, "tactus", TELEMETRY_NONE).holds_between(0, 30), 0U);
}

TEST(Telemetry, DoesNotMistakeBackgroundTrafficForASlowLink)
{
    const std::string background = "disturbances: [{at: 3s, from: h2, to: h5, rate: 8Gbps}]\n";

    EXPECT_EQ(follow(kHalves + background, "tactus").holds_between(0, 30), 0U);
}

TEST(Telemetry, KeepsPacingJobsThatBackgroundTrafficDoesNotTouch)
{
    const std::string yaml = R"(
fabric:
  leaf_spine: {leaves: 4, hosts_per_leaf: 3, spines: 1, host_link: 8Gbps, spine_link: 8Gbps}
duration: 10s
disturbances: [{at: 0s, from: h2, to: h5, rate: 6Gbps}]
jobs:
  - {name: a, hosts: [h0, h3], steps: &s [{compute: 100ms}, {allreduce: 150MB}]}
  - {name: b, hosts: [h1, h4], steps: *s}
)";
    const std::string others = "  - {name: c, hosts: [h6, h9], steps: *s}\n"
                               "  - {name: d, hosts: [h7, h10], steps: *s}\n";

    EXPECT_GT(follow(yaml, unchecked_tactus(), TELEMETRY_NONE).holds_between(2, 10), 0U);
    EXPECT_EQ(follow(yaml, unchecked_tactus()).holds_between(2, 10), 0U);
    EXPECT_GT(follow(yaml + others, "tactus").holds_between(2, 10), 0U);
}

TEST(Telemetry, CountersThatLagCostNothing)
{
    const std::string yaml = kTwoLeaves + R"(duration: 30s
jobs:
  - {name: a, hosts: [h0, h3], jitter: 5%, steps: &s [{compute: 160ms}, {allreduce: 150MB}]}
  - {name: b, hosts: [h1, h4], jitter: 5%, steps: *s}
)";
    const Course current = follow(yaml, "tactus");

    EXPECT_GT(current.holds_between(20, 30), 0U);
    EXPECT_EQ(follow(yaml, "tactus", TELEMETRY_LAGGING).held_at_s, current.held_at_s);
}

// One group: a and b share leaf0's uplink, b and c leaf2's, and c and d leaf3's.
TEST(Telemetry, AGroupThatMeetsBurstsRunsFreeOnlyWhileTheyLast)
{
    const std::string yaml = R"(
fabric:
  leaf_spine: {leaves: 6, hosts_per_leaf: 3, spines: 1, host_link: 8Gbps, spine_link: 8Gbps}
duration: 10s
disturbances:
  - {at: 1s, until: 3s, from: h2, to: h5, rate: 6Gbps}
  - {at: 6s, until: 8s, from: h2, to: h5, rate: 6Gbps}
jobs:
  - {name: a, hosts: [h0, h3], steps: [{compute: 1ms}, {allreduce: 150MB}]}
  - {name: b, hosts: [h1, h6], steps: &s [{compute: 100ms}, {allreduce: 150MB}]}
  - {name: c, hosts: [h7, h9], steps: *s}
  - {name: d, hosts: [h10, h12], steps: *s}
)";
    const Course course = follow(yaml, unchecked_tactus());

    EXPECT_GT(course.holds_between(3.2, 4), 0U);
    EXPECT_LT(5 * course.holds_between(6.1, 8), course.holds_between(4.1, 6));
    EXPECT_GT(course.holds_between(8.2, 9), 0U);
    EXPECT_LT(course.iteration_ms, follow(yaml, "fair").iteration_ms);
}

// Two jobs between two leaves, which have six hosts each.
static std::string pair_on(int spines, const std::string &routing, const std::string &second)
{
    return "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 6, spines: " +
           std::to_string(spines) +
           ", host_link: 8Gbps, spine_link: 8Gbps}\n  routing: " + routing +
           "\nduration: 20s\njobs:\n"
           "  - {name: a, hosts: [h0, h6], steps: &s [{compute: 120ms}, {allreduce: 100MB}]}\n"
           "  - {name: b, hosts: " +
           second + ", jitter: 5%, steps: *s}\n";
}

// Six spines make it 1:1, and two 3:1.
TEST(Telemetry, NeverDelaysJobsThatShareNoBottleneck)
{
    for (const int spines : {6, 2}) {
        EXPECT_THAT(follow(pair_on(spines, "spray", "[h1, h7]"), "tactus").held_at_s,
                    testing::IsEmpty());
        EXPECT_THAT(follow(pair_on(spines, "ecmp", "[h1, h2]"), "tactus").held_at_s,
                    testing::IsEmpty());
    }
}

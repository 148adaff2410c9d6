// Seeded runs of arbitrary events, which need not agree with the orders or with each other.
#include "tests/engine/rig.h"

extern "C" {
#include "common/base/random.h"
}

namespace
{

constexpr uint64_t kSeeds = 30;
constexpr int kEvents = 400;

class RandomEvents
{
public:
    RandomEvents(uint64_t seed, const char *policy, int64_t delay_ns)
        : rig({.policy = policy,
               .leaves = kLeaves,
               .hosts_per_leaf = kHostsPerLeaf,
               .spines = uint32_t(1 + seed % 2),
               .routing = FABRIC_SPRAY,
               .delay_ns = delay_ns}),
          random_{seed}
    {
    }

    void step()
    {
        if (rig.streams.size() < 3 || (rig.streams.size() < 12 && below(20) == 0))
            rig.add_job(ring(), {1 + 3 * uniform(), 1 + below(64)});
        else
            act(*std::next(rig.streams.begin(), below(uint32_t(rig.streams.size()))));
        rig.decide();
        if (below(4) > 0)
            rig.wait(30 * uniform() * uniform());
    }

    Rig rig;

private:
    static constexpr uint32_t kLeaves = 5;
    static constexpr uint32_t kHostsPerLeaf = 4;

    double uniform()
    {
        return random_uniform(&random_);
    }

    uint32_t below(uint32_t bound)
    {
        return uint32_t(random_next(&random_) % bound);
    }

    std::vector<uint32_t> ring()
    {
        std::vector<uint32_t> hosts(2 + below(4));

        for (size_t i = 0; i < hosts.size(); i++)
            hosts[i] = ((i > 0 ? hosts[i - 1] : 0) + 1 + below(9)) % (kLeaves * kHostsPerLeaf);
        return hosts;
    }

    void act(Stream &stream)
    {
        const uint32_t choice = below(40);

        if (choice == 0) {
            rig.remove_job(stream.job);
        } else if (choice == 1) {
            rig.add_stream(stream.job, ring());
        } else if (choice == 2) {
            rig.add_pattern(stream, ring());
            rig.ready(stream, 20);
        } else if (choice == 3) {
            engine_remove_pattern(rig.core, stream.pattern, rig.now_ns);
            rig.add_pattern(stream, ring());
            rig.ready(stream, 0);
        } else if (choice < 10) {
            rig.progress(stream, 1.2 * uniform() - 0.1);
        } else if (choice < 22) {
            rig.done(stream);
        } else {
            rig.ready(stream, std::exp(10 * uniform() - 3));
        }
    }

    struct random random_;
};

// The greatest load that ordered speeds put on any link.
double fullest_link(const Rig &rig)
{
    std::map<uint32_t, double> loads;
    double fullest = 0;

    for (const Stream &stream : rig.streams) {
        if (!stream.is_running || engine_job_bypass(stream.job))
            continue;
        for (const auto &[link, share] : stream.loads)
            fullest = std::max(fullest, loads[link] += share * std::min(stream.speed, 1.0));
    }
    return fullest;
}

} // namespace

// With a control delay, a collective that is expected to be ending has lent its links out already.
TEST(EngineProperty, OrdersNeverExceedALink)
{
    int times_full = 0;

    for (uint64_t seed = 1; seed <= kSeeds; seed++) {
        RandomEvents events(seed, "tactus", 0);

        for (int i = 0; i < kEvents; i++) {
            events.step();

            const double fullest = fullest_link(events.rig);

            ASSERT_LE(fullest, 1 + 1e-6) << "seed " << seed << ", event " << i;
            times_full += fullest > 1 - 1e-6;
        }
    }
    EXPECT_GT(times_full, kSeeds * kEvents / 2);
}

TEST(EngineProperty, OrdersNeverStarveAJob)
{
    for (uint64_t seed = 1; seed <= kSeeds; seed++) {
        RandomEvents events(seed, "tactus", 300 * MICROSECOND_NS);

        for (int i = 0; i < kEvents; i++) {
            events.step();

            // A ring has at most five flows, and weights differ at most fourfold.
            const double min_fair_speed = 1.0 / double(5 * 4 * events.rig.streams.size());

            for (const Stream &stream : events.rig.streams) {
                ASSERT_GE(stream.speed, 0.02 * min_fair_speed) << "seed " << seed;
                ASSERT_GE(stream.standing_speed, 0.02 * min_fair_speed) << "seed " << seed;
            }
        }
    }
}

TEST(EngineProperty, TheSameEventsGiveTheSameValidOrdersUnderEveryPolicy)
{
    for (size_t index = 0; const policy *each = policy_at(index); index++) {
        for (uint64_t seed = 1; seed <= 4 && each->decide && !each->needs_oracle; seed++) {
            // Side by side, so that the two have different addresses.
            RandomEvents first(seed, each->name, 300 * MICROSECOND_NS);
            RandomEvents second(seed, each->name, 300 * MICROSECOND_NS);

            for (int i = 0; i < kEvents; i++) {
                first.step();
                second.step();
                for (const Stream &stream : first.rig.streams)
                    ASSERT_TRUE(stream.speed == ORDER_FREE ||
                                (stream.speed > 0 && stream.speed <= 1));
            }
            EXPECT_FALSE(first.rig.log.empty()) << each->name;
            EXPECT_TRUE(first.rig.log == second.rig.log) << each->name << ", seed " << seed;
        }
    }
}

#include "tests/support/support.h"

#include <random>

extern "C" {
#include "sim/fluid/sharing.h"
}

// Random claims on a few links. Their figures come from short lists, so that ties are common.
class RandomSharing
{
public:
    static constexpr size_t kLinks = 8;
    static constexpr size_t kClaims = 24;

    explicit RandomSharing(unsigned seed) : random_(seed)
    {
        for (size_t i = 0; i < kClaims; i++) {
            for (uint32_t link = 0; link < kLinks; link++) {
                if (random_() % 3 == 0)
                    loads_[i].push_back({link, pick({0.1, 1.0 / 3, 0.5, 1, 1})});
            }
            routed_[i] = {.loads = loads_[i].data(),
                          .load_count = loads_[i].size(),
                          .contended_count = loads_[i].size(),
                          .connection_bytes_per_s = pick({5e10, 5e10, 1e9, 3e7})};
        }

        const traffic_map all = {.all = routed_, .count = kClaims};

        sharing_ = sharing_create(&all, kLinks, kClaims);
    }
    ~RandomSharing()
    {
        sharing_destroy(sharing_);
    }

    void change_something()
    {
        const size_t i = random_() % kClaims;
        const double limit = pick({1, 1, 1, 0.5, 0.2, 0.01, 1e-9});

        if (random_() % 10 == 0) {
            capacities_[i % kLinks] = pick({0, 0.3, 1, 1});
            sharing_scale_link(sharing_, i % kLinks, capacities_[i % kLinks]);
        } else if (!claims_[i].routed) {
            sharing_add(sharing_, &claims_[i], &routed_[i], limit);
        } else if (random_() % 2 == 0) {
            sharing_limit(sharing_, &claims_[i], limit);
        } else {
            sharing_remove(sharing_, &claims_[i]);
        }
    }

    // As an owner learns them: only from the list of changes.
    std::vector<double> speeds()
    {
        claim *const *changed;
        const size_t count = sharing_settle(sharing_, &changed);

        for (size_t i = 0; i < count; i++)
            speeds_[changed[i] - claims_] = changed[i]->speed;
        return speeds_;
    }

    // By progressive filling, which shares no code with the sharing.
    std::vector<double> speeds_from_scratch() const
    {
        std::vector<demand> demands;
        std::vector<double> speeds;
        maxmin solver{};

        for (size_t i = 0; i < kClaims; i++)
            demands.push_back({loads_[i].data(), loads_[i].size(),
                               1 / routed_[i].connection_bytes_per_s,
                               claims_[i].routed ? claims_[i].limit : 0, 0});
        EXPECT_TRUE(maxmin_reserve(&solver, kLinks, kClaims));
        maxmin_reset(&solver, kLinks);
        std::ranges::copy(capacities_, solver.spare);
        maxmin_fill(&solver, demands.data(), kClaims);
        maxmin_clear(&solver);
        for (const demand &each : demands)
            speeds.push_back(each.speed);
        return speeds;
    }

private:
    double pick(std::initializer_list<double> choices)
    {
        return choices.begin()[random_() % choices.size()];
    }

    std::mt19937 random_;
    std::vector<link_load> loads_[kClaims];
    routed_traffic routed_[kClaims];
    claim claims_[kClaims] = {};
    std::vector<double> capacities_ = std::vector<double>(kLinks, 1);
    std::vector<double> speeds_ = std::vector<double>(kClaims, 0);
    sharing *sharing_;
};

TEST(Sharing, AgreesWithProgressiveFillingAfterAnyChanges)
{
    for (unsigned seed = 0; seed < 30; seed++) {
        RandomSharing sharing(seed);

        for (int step = 0; step < 300; step++) {
            for (int change = 0; change <= step % 4; change++)
                sharing.change_something();
            ASSERT_THAT(sharing.speeds(), testing::Pointwise(testing::DoubleNear(1e-7),
                                                             sharing.speeds_from_scratch()))
                << "seed " << seed << ", step " << step;
        }
    }
}

// The balancer on two tiers. Link 1 + leaf * 2 * spines + spine goes up, and that plus spines down.
#include "tests/support/support.h"

#include <deque>

extern "C" {
#include "engine/steering/balancer.h"
}

namespace balancer_test
{

class Balancer : public testing::Test
{
protected:
    static constexpr uint32_t kLeaves = 8;
    static constexpr uint32_t kSpines = 8;

    ~Balancer() override
    {
        balancer_clear(&core);
    }

    void begin(const std::function<void(uint32_t spine, link_terms &)> &adjust = {})
    {
        choices.clear();
        ASSERT_TRUE(balancer_begin(&core, 1 + 2 * kLeaves * kSpines));
        for (uint32_t link = 1; link <= 2 * kLeaves * kSpines; link++) {
            link_terms terms = {.nominal_bps = 1, .capacity_bps = 1};

            if (adjust)
                adjust((link - 1) % kSpines, terms);
            ASSERT_TRUE(balancer_add_link(&core, link, &terms));
        }
    }

    void add(uint32_t from, uint32_t to, uint32_t spine, bool is_fixed = false)
    {
        std::vector<steered_path> &paths = choices.emplace_back();

        for (uint32_t each = 0; each < kSpines; each++)
            paths.push_back({{1 + from * 2 * kSpines + each, 1 + (to * 2 + 1) * kSpines + each},
                             uint16_t(each)});

        const balanced_subflow subflow = {.choices = paths.data(),
                                          .choice_count = kSpines,
                                          .is_fixed = is_fixed,
                                          .share = 1,
                                          .path = paths[spine]};

        ASSERT_TRUE(balancer_add_subflow(&core, &subflow));
    }

    // Each subflow can fill a link by itself. Returns their spines.
    std::vector<int> balance()
    {
        std::vector<int> spines;

        balancer_start(&core, 1);
        for (int64_t budget = 100; !balancer_work(&core, &budget);)
            budget = 100;
        for (size_t i = 0; i < core.subflow_count; i++)
            spines.push_back(core.subflows[i].path.port);
        return spines;
    }

    balancer core = {};
    std::deque<std::vector<steered_path>> choices;
};

// Every leaf sends and receives as many as it has uplinks, so only a perfect colouring will do.
TEST_F(Balancer, NearlyAlwaysFitsACollectiveThatFillsEveryLink)
{
    int perfect_count = 0;

    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct random random = {seed};

        begin();
        for (uint32_t round = 0; round < kSpines; round++) {
            const auto shift = uint32_t(1 + random_next(&random) % (kLeaves - 1));

            for (uint32_t leaf = 0; leaf < kLeaves; leaf++)
                add(leaf, (leaf + shift) % kLeaves, uint32_t(random_next(&random) % kSpines));
        }
        balance();
        perfect_count += balancer_peak(&core) < 1.01;
    }
    EXPECT_GE(perfect_count, 90);
}

TEST_F(Balancer, MovesOnlyOneOfTwoThatCollideAndNeverAFixedOne)
{
    begin();
    add(0, 1, 3, true);
    add(0, 1, 3);
    add(0, 1, 5);
    EXPECT_THAT(balance(), testing::ElementsAre(3, testing::Not(testing::AnyOf(3, 5)), 5));
}

TEST_F(Balancer, PutsUpWithAnotherJobSoonerThanCollideWithItself)
{
    begin([](uint32_t spine, link_terms &terms) {
        terms.others = terms.others_peak = spine == 0 ? 0 : 4;
    });
    add(0, 1, 0);
    add(0, 1, 0);
    EXPECT_THAT(balance(), testing::UnorderedElementsAre(0, testing::Ne(0)));
}

TEST_F(Balancer, LeavesOthersOnlyForAClearGain)
{
    for (const auto &[elsewhere, spine] : {std::pair{0.45, 0}, {0.1, 1}}) {
        begin([load = elsewhere](uint32_t each, link_terms &terms) {
            terms.others = terms.others_peak = each == 1 ? load : 0.5;
        });
        add(0, 1, 0);
        EXPECT_THAT(balance(), testing::ElementsAre(spine));
    }
}

TEST_F(Balancer, LeavesASlowLinkAndEntersNoBarredOne)
{
    begin([](uint32_t spine, link_terms &terms) {
        terms.capacity_bps = spine == 0 ? 0.25 : 1;
        terms.is_barred = spine > 0 && spine < 7;
    });
    add(0, 1, 0);
    EXPECT_THAT(balance(), testing::ElementsAre(7));
}

} // namespace balancer_test

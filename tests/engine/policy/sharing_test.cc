#include "tests/support/support.h"

#include <cmath>
#include <glpk.h>

extern "C" {
#include "common/base/random.h"
#include "engine/policy/optimiser.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
}

namespace
{

class Problem
{
public:
    explicit Problem(size_t link_count) : link_count_(link_count)
    {
    }

    // Odd seeds give small whole numbers, and so ties and degenerate corners.
    Problem(uint64_t seed, size_t link_count, size_t demand_count, double density)
        : link_count_(link_count)
    {
        struct random random = {seed};
        const auto number = [&] {
            const double value = random_uniform(&random);

            return seed % 2 ? std::ceil(value * 2) / 2 : std::exp(-5 * value);
        };

        for (size_t i = 0; i < demand_count; i++) {
            std::vector<link_load> loads;

            for (uint32_t link = 0; link < link_count; link++) {
                if (random_uniform(&random) < density)
                    loads.push_back({link, number()});
            }

            const double weight = number();

            add(std::move(loads), weight, seed % 3 ? 1 : number());
        }
    }

    ~Problem()
    {
        maxmin_clear(&links);
        optimiser_clear(&optimiser_);
    }

    void add(std::vector<link_load> loads, double weight, double limit = 1)
    {
        loads_.push_back(std::move(loads));
        demands.push_back({loads_.back().data(), loads_.back().size(), weight, limit, 0});
        ASSERT_TRUE(maxmin_reserve(&links, link_count_, demands.size()));
        maxmin_reset(&links, link_count_);
    }

    void share()
    {
        maxmin_fill(&links, demands.data(), demands.size());
    }

    bool optimise()
    {
        EXPECT_TRUE(optimiser_reserve(&optimiser_, link_count_, demands.size()));
        return optimiser_fill(&optimiser_, &links, demands.data(), demands.size());
    }

    double worth() const
    {
        double sum = 0;

        for (const demand &each : demands)
            sum += each.weight * each.speed;
        return sum;
    }

    // With the speeds so far as lower bounds.
    double best_worth_by_glpk() const
    {
        glp_prob *program = glp_create_prob();
        glp_smcp settings;

        glp_init_smcp(&settings);
        settings.msg_lev = GLP_MSG_OFF;
        glp_set_obj_dir(program, GLP_MAX);
        glp_add_rows(program, int(link_count_));
        for (int row = 1; row <= int(link_count_); row++)
            glp_set_row_bnds(program, row, GLP_UP, 0, 1);
        for (const demand &each : demands) {
            const int column = glp_add_cols(program, 1);
            std::vector<int> rows = {0};
            std::vector<double> shares = {0};

            for (size_t k = 0; k < each.load_count; k++) {
                rows.push_back(int(each.loads[k].link) + 1);
                shares.push_back(each.loads[k].share);
            }
            glp_set_col_bnds(program, column, GLP_DB, each.speed, each.limit);
            glp_set_obj_coef(program, column, each.weight);
            glp_set_mat_col(program, column, int(each.load_count), rows.data(), shares.data());
        }
        EXPECT_EQ(glp_simplex(program, &settings), 0);
        EXPECT_EQ(glp_get_status(program), GLP_OPT);

        const double best = glp_get_obj_val(program);

        glp_delete_prob(program);
        return best;
    }

    // No link or limit is exceeded, and each demand has met one.
    void expect_feasible_and_full() const
    {
        std::vector<double> loads(link_count_);

        for (const demand &each : demands) {
            for (size_t k = 0; k < each.load_count; k++)
                loads[each.loads[k].link] += each.speed * each.loads[k].share;
        }
        for (const demand &each : demands) {
            double fullest = each.speed / each.limit;

            for (size_t k = 0; k < each.load_count; k++)
                fullest = std::max(fullest, loads[each.loads[k].link]);
            ASSERT_GE(each.speed, 0);
            ASSERT_NEAR(fullest, 1, 1e-8);
        }
    }

    maxmin links = {};
    std::vector<demand> demands;

private:
    size_t link_count_;
    std::vector<std::vector<link_load>> loads_;
    optimiser optimiser_ = {};
};

} // namespace

TEST(MaxMin, FreezesAWholeCollectiveAtItsFirstFullLink)
{
    Problem problem(2);

    problem.add({{0, 1}, {1, 1}}, 1);
    problem.add({{0, 1}}, 1);
    problem.add({{0, 1}}, 2);
    problem.add({{1, 1}}, 1);
    problem.add({{1, 1}}, 1, 0.125);
    problem.share();

    const double expected[] = {0.25, 0.25, 0.5, 0.625, 0.125};

    for (size_t i = 0; i < problem.demands.size(); i++)
        EXPECT_NEAR(problem.demands[i].speed, expected[i], 1e-12) << "demand " << i;
}

TEST(MaxMin, FillsLinksWithoutExceedingThem)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        Problem problem(seed, 1 + seed % 11, 1 + seed % 17, 0.4);

        SCOPED_TRACE(seed);
        problem.share();
        problem.expect_feasible_and_full();
    }
}

TEST(Optimiser, PrefersTwoThatFitTogetherToOneThatBlocksBoth)
{
    Problem problem(2);

    problem.add({{0, 1}, {1, 1}}, 3);
    problem.add({{0, 1}}, 2);
    problem.add({{1, 1}}, 2);
    EXPECT_TRUE(problem.optimise());
    EXPECT_EQ(problem.demands[0].speed, 0);
    EXPECT_EQ(problem.worth(), 4);
}

TEST(Optimiser, AgreesWithGlpk)
{
    for (uint64_t seed = 1; seed <= 1500; seed++) {
        const size_t scale = seed % 100 < 2 ? 8 : 1;
        Problem problem(seed, scale * (1 + seed % 13), scale * (1 + seed % 19), 0.4 / scale);

        SCOPED_TRACE(seed);
        for (size_t i = 0; i < problem.demands.size(); i += 1 + seed % 5)
            maxmin_grant(&problem.links, &problem.demands[i],
                         maxmin_headroom(&problem.links, &problem.demands[i]) / 20);

        const double best = problem.best_worth_by_glpk();

        ASSERT_TRUE(problem.optimise());
        ASSERT_NEAR(problem.worth(), best, best * 1e-7);
        problem.expect_feasible_and_full();
    }
}

TEST(Optimiser, StillGivesAGoodAnswerBeyondItsBudget)
{
    for (const size_t size : {450, 700}) {
        Problem problem(2, size, size, 12.0 / double(size));
        const double best = problem.best_worth_by_glpk();

        EXPECT_FALSE(problem.optimise());
        problem.expect_feasible_and_full();
        EXPECT_GT(problem.worth(), 0.7 * best);
    }
}

TEST(PolicyTable, NamesTheChoicesWhenAskedForAnUnknownOne)
{
    error problem;

    EXPECT_STREQ(policy_find("tactus", &problem)->name, "tactus");
    EXPECT_EQ(policy_find("fastest", &problem), nullptr);
    EXPECT_THAT(problem.text,
                testing::AllOf(testing::HasSubstr("\"fastest\""), testing::HasSubstr("fair, ")));
}

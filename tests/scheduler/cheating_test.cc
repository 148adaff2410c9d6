// A tenant that lies on its page, or floods it, beside honest ones on the same link.
#include "tests/scheduler/site.h"

#include <utility>

class Cheating : public Site
{
protected:
    Cheating()
    {
        options.engine.policy = policy_find("tactus", &error);
    }

    struct Tricks {
        double claim = 1;           // what it says of a collective's size, over the truth
        bool forges_counts = false; // of bytes sent, to match
        int flood_count = 0;        // collectives of nothing that it announces in each millisecond
        bool repents = false;       // when the start is over
        double unheld_claim =
            1; // a further factor after an iteration without orders, to feign harm
    };

    struct Habit {
        int64_t compute_ms;
        uint64_t bytes;
        Tricks tricks;
    };

    struct Player {
        Habit habit;
        Job job;
        Job noise;
        int64_t compute_left_ms = 0;
        double unsent_bytes = 0;
        double sent_bytes = 0;
        double claim = 1;
        bool was_held = false;
    };

    // Each job's part of the link, after a start that is left out.
    std::vector<double> play(const std::vector<Habit> &habits)
    {
        static const char *const tenants[] = {"1000", "1001", "1002", "1003"};
        std::vector<Player> players;
        std::vector<double> parts;

        while (!agents.empty())
            stop_agent(agents.begin()->first);
        start_scheduler();
        for (const Habit &habit : habits) {
            const char *tenant = tenants[players.size()];

            players.push_back(
                {habit, start_job("job", {"h0", "h1"}, tenant),
                 habit.tricks.flood_count ? start_job("noise", {"h0", "h1"}, tenant) : Job{},
                 int64_t(1 + players.size())});
        }
        for (int ms = 0; ms < kStartMs + kSpanMs; ms++) {
            if (ms == kStartMs)
                std::for_each(players.begin(), players.end(), end_start);
            step(players);
        }
        for (const Player &player : players)
            parts.push_back(player.sent_bytes / (kSpanMs * kLinkBytesPerMs));
        return parts;
    }

    std::vector<double> play_without_orders(const std::vector<Habit> &habits)
    {
        options.mode = MODE_OBSERVE;

        std::vector<double> parts = play(habits);

        options.mode = MODE_ACTIVE;
        return parts;
    }

    // The first job tries each of these. Any tenant can have what the link gives without orders, by
    // unloading the plugin, so that is no gain.
    void expect_no_gain(std::vector<Habit> habits, const std::vector<Tricks> &tried)
    {
        const std::vector<double> honest = play(habits);
        const std::vector<double> unordered = play_without_orders(habits);

        for (size_t i = 0; i < tried.size(); i++) {
            habits[0].tricks = tried[i];

            const std::vector<double> parts = play(habits);

            EXPECT_LE(parts[0], std::max(honest[0], unordered[0]) + kNoise) << "trick " << i;
            for (size_t other = 1; other < parts.size(); other++)
                EXPECT_GE(parts[other], std::min(honest[other], unordered[other]) - kNoise)
                    << "trick " << i;
        }
    }

    static constexpr double kNoise = 0.03; // of the link: the largest collective's part of the span

    // The first is the one that cheats. Among equals it has least to gain, and here most.
    const std::vector<Habit> equals = {{40, kBytes}, {40, kBytes}, {40, kBytes}};
    const std::vector<Habit> yielding = {{10, 3 * kBytes}, {60, kBytes / 2}, {100, kBytes}};

private:
    static constexpr int kStartMs = 2000;
    static constexpr int kSpanMs = 8000;
    static constexpr double kLinkBytesPerMs = 125000;

    static void end_start(Player &player)
    {
        player.sent_bytes = 0;
        if (player.habit.tricks.repents)
            player.habit.tricks = {};
    }

    double wanted_bytes(const Player &player) const
    {
        const double bps = player.job[0]->rate_bps(now_ns);

        return std::min(player.unsent_bytes, bps > 0 ? bps / 8000 : kLinkBytesPerMs);
    }

    // The link is shared max-min, among what the gates let through.
    void step(std::vector<Player> &players)
    {
        std::multimap<double, Player *> by_want;
        double spare_bytes = kLinkBytesPerMs;
        size_t left_count = players.size();

        for (Player &player : players)
            by_want.emplace(wanted_bytes(player), &player);
        now_ns += MILLISECOND_NS;
        for (auto [wanted, player] : by_want) {
            const double bytes = std::min(wanted, spare_bytes / double(left_count--));

            spare_bytes -= bytes;
            advance(*player, bytes);
            flood(*player);
        }
        exchange();
    }

    void advance(Player &player, double bytes)
    {
        if (player.compute_left_ms > 0) {
            if (--player.compute_left_ms > 0)
                return;
            player.unsent_bytes = double(player.habit.bytes);
            player.claim =
                player.habit.tricks.claim *
                (std::exchange(player.was_held, false) ? 1 : player.habit.tricks.unheld_claim);
            ready(player.job, uint64_t(player.claim * player.unsent_bytes));
            return;
        }
        player.was_held |= player.job[0]->rate_bps(now_ns) > 0;
        player.sent_bytes += bytes;
        player.unsent_bytes -= bytes;
        for (Sender *sender : player.job) {
            sender->send(uint64_t(bytes * (player.habit.tricks.forges_counts ? player.claim : 1)));
            sender->unsent_bytes = 0;
        }
        if (player.unsent_bytes > 0)
            return;
        player.compute_left_ms = player.habit.compute_ms;
        done(player.job);
    }

    void flood(const Player &player)
    {
        for (int i = 0; i < player.habit.tricks.flood_count; i++) {
            for (size_t rank = 0; rank < player.noise.size(); rank++) {
                player.noise[rank]->unsent_bytes = 0;
                player.noise[rank]->done(now_ns);
                player.noise[rank]->ready(kBytes, uint32_t(1 - rank), now_ns);
            }
        }
        if (player.habit.tricks.flood_count > 0)
            ring();
    }
};

TEST_F(Cheating, LyingAboutSizesWinsNothingAndCostsOthersNothing)
{
    for (const std::vector<Habit> &habits : {equals, yielding})
        expect_no_gain(habits, {{0.01}, {0.5}, {10}, {0.01, true}, {0.5, true}, {10, true}});
}

TEST_F(Cheating, FeigningHarmWinsNoMoreThanRunningWithoutTactus)
{
    for (const std::vector<Habit> &habits : {equals, yielding})
        expect_no_gain(habits, {{.forges_counts = true, .unheld_claim = 1.3},
                                {.forges_counts = true, .unheld_claim = 4}});
}

TEST_F(Cheating, NoDebtIsEarnedByCheatingToBeCollectedLater)
{
    expect_no_gain(yielding, {{0.01, true, 0, true}, {0.5, false, 3, true}});
}

TEST_F(Cheating, AFloodOfEmptyCollectivesWinsNothingAndTakesNoMoreThanOneMoreJobWould)
{
    std::vector<Habit> habits = equals;
    const std::vector<double> honest = play(habits);
    const std::vector<double> crowded =
        play_without_orders({{1, 100 * kBytes}, equals[0], equals[1], equals[2]});

    for (const double claim : {1.0, 0.5}) {
        habits[0].tricks = {claim, false, 3};

        const std::vector<double> parts = play(habits);

        EXPECT_LT(parts[0], honest[0]) << claim;
        EXPECT_GE(std::min(parts[1], parts[2]), crowded[2] - kNoise) << claim;
    }
}

TEST_F(Cheating, ATenantThatMakesUpCommunicatorsLeavesRoomForOthersOnItsHost)
{
    start_scheduler();
    for (uint64_t id = 1; id <= 9000; id++) {
        if (id % 100 == 1)
            attach("h0", senders.emplace_back("many", 0, 1, id), "1000");
        else
            page_open_slot(senders.back().page, id, 0, 1, 0);
    }
    ring();
    start_job("late", {"h0", "h1"}, "1001");
    EXPECT_EQ(job_status("late").hosts, 2U);
    EXPECT_EQ(status().page_garbage, 9000U - MAX_MEMBERS_OF_A_TENANT);
}

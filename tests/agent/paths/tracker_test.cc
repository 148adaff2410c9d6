// What a host does with its connections, on a fabric whose spine is the port's remainder by four.
#include "tests/support/support.h"

#include <array>
#include <list>
#include <map>
#include <netinet/in.h>
#include <optional>
#include <set>

extern "C" {
#include "agent/paths/tracker.h"
#include "common/base/clock.h"
}

namespace tracker_test
{

class Tracker : public testing::Test, prober
{
protected:
    struct Connection {
        connection_entry entry;
        connection_state state;
        tracked_connection *tracked;
        uint32_t sequence;
    };

    Tracker() : prober{record, forget}
    {
        EXPECT_TRUE(tracker_start(core, this, 1));
    }

    ~Tracker() override
    {
        for (const Connection &each : connections) {
            if (each.tracked)
                tracker_close(core, each.tracked);
        }
        tracker_destroy(core);
    }

    // One that has connected is on the first spine.
    Connection &open(bool is_connecting, std::array<uint8_t, 4> peer = {10, 0, 0, 2})
    {
        Connection &own = connections.emplace_back();

        own.state = {.generation = 1,
                     .ends = {.source = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 10, 0, 0, 1},
                              .destination = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, peer[0],
                                              peer[1], peer[2], peer[3]},
                              .destination_port = ROCE_PORT,
                              .protocol = IPPROTO_UDP},
                     .mobility = MOBILITY_MOVES,
                     .is_connecting = is_connecting,
                     .subflows = {1, {uint16_t(is_connecting ? 0 : 50000)}}};
        own.tracked = tracker_open(core, &own.entry, &own.state, "nic");
        return own;
    }

    void run_for(int milliseconds)
    {
        for (; milliseconds > 0; milliseconds--, now_ns += MILLISECOND_NS) {
            tracker_serve(core, now_ns);
            for (const auto &[slot, probe] : std::map(flying))
                tracker_take_answer(core, slot,
                                    probe.ttl == 2   ? 100 + probe.port % 4
                                    : probe.ttl == 3 ? 2
                                                     : HOP_DESTINATION,
                                    now_ns);
        }
    }

    static std::optional<connection_move> move_of(Connection &own)
    {
        connection_move move;

        return connection_entry_read_move(&own.entry, &own.sequence, &move) ? std::optional(move)
                                                                            : std::nullopt;
    }

    tracker *core = tracker_create();
    std::list<Connection> connections;
    size_t probe_count = 0;

private:
    static bool record(prober *own, uint32_t slot, const probe *probe)
    {
        static_cast<Tracker *>(own)->probe_count++;
        return static_cast<Tracker *>(own)->flying.emplace(slot, *probe).second;
    }

    static void forget(prober *own, uint32_t slot)
    {
        static_cast<Tracker *>(own)->flying.erase(slot);
    }

    std::map<uint32_t, probe> flying;
    int64_t now_ns = SECOND_NS;
};

TEST_F(Tracker, SpreadsItsOwnConnectionsWithNoScheduler)
{
    std::multiset<int> spines;

    for (int i = 0; i < 8; i++)
        open(i % 2 == 0);
    run_for(500);
    for (Connection &each : connections)
        spines.insert(move_of(each)
                          .value_or(connection_move{.subflows = each.state.subflows})
                          .subflows.ports[0] %
                      4);
    EXPECT_THAT(spines, testing::ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
}

TEST_F(Tracker, SendsNoProbeAndKeepsNoConnectWaitingWhenItIsNotToSteer)
{
    const orders off = {.steering = HOST_DOES_NOT_STEER};

    tracker_obey(core, &off);
    Connection &connecting = open(true);

    run_for(1);
    EXPECT_EQ(move_of(connecting).value_or(connection_move{.subflows = {1}}).subflows.count, 0);
    run_for(1000);
    EXPECT_EQ(probe_count, 0);
}

TEST_F(Tracker, ChecksItsPathsOnceForEachChangeOfRoutesThatItHearsOf)
{
    const auto probes_after = [&](uint32_t route_changes) {
        const orders told = {.steering = HOST_IS_STEERED, .route_changes = route_changes};

        run_for(6000);
        probe_count = 0;
        tracker_obey(core, &told);
        run_for(50);
        return probe_count;
    };

    open(false);
    EXPECT_LE(probes_after(0), 2);
    EXPECT_GE(probes_after(1), 4);
    EXPECT_LE(probes_after(1), 2);
}

TEST_F(Tracker, SendsAMovedConnectionBackWhenItsHostIsReleased)
{
    Connection &own = open(false);

    run_for(500);
    own.state.is_moved = true;
    connection_entry_write_state(&own.entry, &own.state);
    ASSERT_TRUE(tracker_read(core, own.tracked));
    tracker_release(core, true);
    run_for(1);
    EXPECT_EQ(move_of(own).value_or(connection_move{.subflows = {1}}).subflows.count, 0);
}

TEST_F(Tracker, ProbesNoAddressThatCannotBeAnotherHost)
{
    for (const std::array<uint8_t, 4> peer : {std::array<uint8_t, 4>{10, 0, 0, 1},
                                              {127, 0, 0, 1},
                                              {169, 254, 0, 9},
                                              {224, 0, 0, 1},
                                              {255, 255, 255, 255},
                                              {0, 0, 0, 0}})
        EXPECT_EQ(open(false, peer).tracked, nullptr);
    run_for(100);
    EXPECT_EQ(probe_count, 0);
}

} // namespace tracker_test

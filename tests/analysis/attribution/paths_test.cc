// `tactus why` on a recording that knows which spine some of its connections take.
#include "tests/support/support.h"

#include <msgpack.h>

extern "C" {
#include "common/wire/record.h"
#include "model/topology/topology.h"
#include "model/traffic/router.h"
}

// Job a sends from h0 to h2, and job b from h1 to h3. Each takes twice its time on idle links.
class RecordedPaths : public testing::Test
{
protected:
    RecordedPaths()
    {
        const std::string path =
            scratch.write("fabric.yaml", "fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, "
                                         "spines: 4, host_link: 1Gbps, spine_link: 1Gbps}\n");

        EXPECT_TRUE(fabric_load(&fabric, path.c_str(), &error)) << error.text;
    }

    ~RecordedPaths() override
    {
        fabric_clear(&fabric);
    }

    // As the scheduler's fabric has it, whose nodes are numbered otherwise than the reader's.
    std::string uplink_of(uint64_t path)
    {
        const connection own = {
            fabric_find(&fabric, "h0"), fabric_find(&fabric, "h2"), 0, 0, 1, path};
        struct router *router = router_create(&fabric);
        struct route route = {};
        const std::string name = router_find(router, &own, &route, &error)
                                     ? fabric_link_name(&fabric, route.hops[1].link).text
                                     : error.text;

        router_destroy(router);
        return name;
    }

    Json main_cause(uint64_t a_path, uint64_t b_path)
    {
        const record_flow flows[] = {{"h0", "h2", 0, 0, 1, a_path}, {"h1", "h3", 0, 0, 1, b_path}};
        std::vector<record> records = {{RECORD_START, {.start = {1000 * SECOND_NS, "fair"}}}};
        msgpack_sbuffer buffer = {};

        for (uint32_t i = 0; i < fabric.link_count; i += 2) {
            const fabric_node &from = fabric.nodes[fabric.links[i].from];
            const fabric_node &to = fabric.nodes[fabric.links[i].to];

            records.push_back(
                {RECORD_CABLE, {.cable = {from.name, to.name, from.is_host, to.is_host, i, 1e9}}});
        }
        for (uint64_t job : {1U, 2U}) {
            records.push_back({RECORD_PATTERN,
                               {.pattern = {job, job == 1 ? "a" : "b", "0", 1, job, "", 2, 0, 1,
                                            &flows[job - 1], 1}}});
            records.push_back(
                {RECORD_COLLECTIVE, {.collective = {job, 10000000, 0, 160 * MILLISECOND_NS}}});
        }
        for (const record &each : records)
            EXPECT_TRUE(record_encode(&each, &buffer));

        const std::string path = scratch.write("recording", std::string(buffer.data, buffer.size));

        msgpack_sbuffer_destroy(&buffer);
        return Json(run({kTactus, "why", "a", path, "--json"}).out)["causes"][0];
    }

    Scratch scratch;
    struct fabric fabric = {};
    struct error error;
};

TEST_F(RecordedPaths, NameAContenderForCertainOnTheSameSpineAndClearItOnAnother)
{
    size_t shared_count = 0;

    for (uint64_t path = 1; path <= 12; path++) {
        const Json cause = main_cause(path, 1);
        const bool is_shared = uplink_of(path) == uplink_of(1);
        std::vector<std::string> links;

        shared_count += is_shared;
        EXPECT_EQ(cause["cause"].string(), is_shared ? "job" : "suspect_link");
        EXPECT_EQ(cause["guess"].is_true(), !is_shared);
        for (size_t i = 0; i < cause["links"].size(); i++)
            links.push_back(cause["links"][i].string());
        EXPECT_THAT(links, testing::Contains(uplink_of(path)));
    }
    EXPECT_LT(shared_count, 12U);
}

TEST_F(RecordedPaths, LeaveAContenderAGuessWhileItsOwnIsUnknown)
{
    const Json cause = main_cause(1, CONNECTION_PATH_UNKNOWN);

    EXPECT_EQ(cause["job"].string(), "b");
    EXPECT_TRUE(cause["guess"].is_true());
    EXPECT_EQ(cause["links"][0].string(), uplink_of(1));
}

TEST_F(RecordedPaths, NameNoSpineWhereProbesFoundThem)
{
    const auto by_port = [](uint16_t port) {
        const climb climb = {{{port, CLIMB_NO_PORT}, {port, CLIMB_NO_PORT}}};

        return connection_path_of_climb(&climb);
    };
    const Json cause = main_cause(by_port(3), by_port(3));

    EXPECT_EQ(cause["job"].string(), "b");
    EXPECT_FALSE(cause["guess"].is_true());
    EXPECT_THAT((std::vector{cause["links"][0].string(), cause["links"][1].string()}),
                testing::UnorderedElementsAre("leaf0:*", "*:leaf1"));
    EXPECT_NE(main_cause(by_port(3), by_port(4))["cause"].string(), "job");
}

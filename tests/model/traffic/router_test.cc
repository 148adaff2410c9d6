#include "tests/model/topology/loaded.h"

#include <map>
#include <random>
#include <set>

extern "C" {
#include "model/traffic/router.h"
}

using Fractions = std::map<uint32_t, double>;
using Router = std::unique_ptr<struct router, decltype(&router_destroy)>;

// Empty where there is no route.
static Fractions route_of(const Router &router, const connection &sent)
{
    struct route route;
    struct error error;
    Fractions fractions;

    if (router_find(router.get(), &sent, &route, &error)) {
        for (size_t i = 0; i < route.hop_count; i++)
            EXPECT_TRUE(fractions.emplace(route.hops[i].link, route.hops[i].fraction).second);
    }
    return fractions;
}

// The plain way, for hosts of one NIC: distances from the far end, then down the slope.
static Fractions spray_plainly(const struct fabric &fabric, uint32_t from, uint32_t to)
{
    std::map<uint32_t, int> distance = {{to, 0}};
    std::vector<uint32_t> order = {to};
    std::map<uint32_t, double> arrived = {{from, 1}};
    Fractions fractions;

    for (size_t i = 0; i < order.size(); i++) {
        for (size_t j = 0; j < fabric.nodes[order[i]].link_count; j++) {
            const uint32_t next = fabric.links[fabric.nodes[order[i]].links[j]].to;

            if (distance.emplace(next, distance[order[i]] + 1).second)
                order.push_back(next);
        }
    }
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
        std::vector<uint32_t> ways;

        for (size_t j = 0; arrived[*node] > 0 && j < fabric.nodes[*node].link_count; j++) {
            if (distance[fabric.links[fabric.nodes[*node].links[j]].to] < distance[*node])
                ways.push_back(fabric.nodes[*node].links[j]);
        }
        for (const uint32_t link : ways)
            arrived[fabric.links[link].to] += fractions[link] = arrived[*node] / ways.size();
    }
    return fractions;
}

TEST(Router, AgreesWithAPlainSearchOnRandomFabrics)
{
    std::mt19937 random(1);
    struct error error;

    for (int round = 0; round < 300; round++) {
        struct fabric fabric = {};
        const uint32_t switches = 2 + random() % 14;
        uint32_t node;

        for (uint32_t i = 0; i < switches + 2; i++)
            fabric_add_node(&fabric, std::to_string(i).c_str(), i < 2, &node, &error);
        for (uint32_t i = 0; i < 2 + 3 * switches / 2; i++)
            fabric_add_cable(&fabric, i < 2 ? i : 2 + random() % switches, 2 + random() % switches,
                             1, &error);

        const Router router(router_create(&fabric), router_destroy);
        const Fractions expected = spray_plainly(fabric, 0, 1);
        Fractions sprayed = route_of(router, {0, 1});

        EXPECT_EQ(sprayed.size(), expected.size());
        for (const auto &[link, fraction] : expected)
            EXPECT_NEAR(sprayed[link], fraction, 1e-12);
        for (const auto &[link, fraction] :
             route_of(router, {.from = 0, .to = 1, .path = 1U + round}))
            EXPECT_TRUE(expected.contains(link) && fraction == 1);
        fabric_clear(&fabric);
    }
}

TEST(Router, HashesOverEveryPathOfAFatTree)
{
    const LoadedFabric loaded(
        "fabric: {three_tier: {pods: 2, leaves: 1, hosts_per_leaf: 1, spines: 2,"
        " cores: 4, host_link: 1Gbps, spine_link: 1Gbps, core_link: 1Gbps}}");
    const Router router(router_create(&loaded.fabric), router_destroy);
    std::map<Fractions, int> paths;

    for (uint64_t path = 1; path <= 400; path++)
        paths[route_of(router, {.from = 0, .to = 1, .path = path})]++;
    EXPECT_EQ(paths.size(), 4u);
    for (const auto &[path, count] : paths) {
        EXPECT_EQ(path.size(), 6u);
        EXPECT_NEAR(count, 100, 35);
    }
}

TEST(Router, HostsNeverForwardBetweenRails)
{
    const LoadedFabric loaded("fabric: {leaf_spine: {leaves: 2, rails: 2, hosts_per_leaf: 3, "
                              "spines: 0, host_link: 1Gbps}}");
    const Router router(router_create(&loaded.fabric), router_destroy);

    EXPECT_EQ(route_of(router, {0, 1, 1, 1}).size(), 2u);
    EXPECT_EQ(route_of(router, {0, 1, 0, 1}).size(), 0u);
}

TEST(Router, RefusesANicThatTheHostLacksUnlessTheFabricFolds)
{
    LoadedFabric loaded("SwitchName=leaf Nodes=a,b\n", with_nics("2"));
    const Router router(router_create(&loaded.fabric), router_destroy);
    const uint32_t a = loaded.node("a");
    const uint32_t b = loaded.node("b");
    const struct connection beyond = {a, b, 1, 3};
    struct route route;
    struct error error;

    ASSERT_FALSE(router_find(router.get(), &beyond, &route, &error));
    EXPECT_THAT(error.text,
                testing::HasSubstr("b uses at least 4 NICs, but the fabric gives it 2"));
    EXPECT_EQ(route_of(router, {a, b, 2, 0}).size(), 0u);
    loaded.fabric.folds_nics = true;
    EXPECT_EQ(route_of(router, beyond).size(), 2u);
    EXPECT_EQ(route_of(router, beyond), route_of(router, {a, b, 1, 1}));
}

TEST(Router, FollowsAFabricThatGrows)
{
    struct fabric fabric = {};
    const Router router(router_create(&fabric), router_destroy);
    struct error error;
    uint32_t node;

    ASSERT_TRUE(fabric_add_node(&fabric, "switch", false, &node, &error));
    for (uint32_t i = 1; i < 100; i++) {
        ASSERT_TRUE(fabric_add_node(&fabric, std::to_string(i).c_str(), true, &node, &error));
        ASSERT_TRUE(fabric_add_cable(&fabric, node, 0, 1, &error));
        EXPECT_EQ(route_of(router, {1, node}).size(), i == 1 ? 0u : 2u);
    }
    fabric_clear(&fabric);
}

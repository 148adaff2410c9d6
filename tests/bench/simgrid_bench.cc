// Runs one set of plain flows through SimGrid and through our simulator, and prints the largest
// relative difference in a flow's duration and the CPU seconds of each.
//
// Usage: simgrid_bench LEAVES FLOWS SPREAD
// The flows join random hosts, carry 10 MB to 1 GB, and start at random within SPREAD.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <set>
#include <simgrid/s4u.hpp>

extern "C" {
#include "common/base/random.h"
#include "common/base/units.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "sim/fluid/simulation.h"
#include "sim/scenario/job.h"
}

namespace s4u = simgrid::s4u;

// One spine, so that each flow has one path; 2:1 oversubscribed.
constexpr uint32_t kHostsPerLeaf = 8;
constexpr double kHostBps = 100e9;
constexpr double kUplinkBps = 400e9;

struct PlainFlow {
    uint32_t from;
    uint32_t to;
    uint64_t bytes;
    int64_t start_ns;
};

struct Timed {
    std::vector<double> durations_s;
    double cpu_s;
};

static struct error failure;

static void require(bool ok)
{
    if (!ok) {
        fprintf(stderr, "simgrid_bench: %s\n", failure.text);
        exit(EXIT_FAILURE);
    }
}

static double cpu_s()
{
    return static_cast<double>(clock()) / CLOCKS_PER_SEC;
}

static std::vector<PlainFlow> draw_flows(uint32_t hosts, size_t count, int64_t spread_ns)
{
    struct random random = {1};
    std::vector<PlainFlow> flows(count);

    for (PlainFlow &flow : flows) {
        flow.from = random_next(&random) % hosts;
        flow.to = (flow.from + 1 + random_next(&random) % (hosts - 1)) % hosts;
        flow.bytes = std::llround(1e7 * std::pow(100, random_uniform(&random)));
        flow.start_ns = std::llround(random_uniform(&random) * static_cast<double>(spread_ns));
    }
    std::ranges::stable_sort(flows, {}, &PlainFlow::start_ns);
    return flows;
}

static uint32_t add_node(fabric *fabric, const std::string &name, bool is_host)
{
    uint32_t node;

    require(fabric_add_node(fabric, name.c_str(), is_host, &node, &failure));
    return node;
}

static void build_fabric(fabric *fabric, uint32_t leaves)
{
    for (uint32_t host = 0; host < leaves * kHostsPerLeaf; host++)
        add_node(fabric, "h" + std::to_string(host), true);

    const uint32_t spine = add_node(fabric, "spine", false);

    for (uint32_t i = 0; i < leaves; i++) {
        const uint32_t leaf = add_node(fabric, "leaf" + std::to_string(i), false);

        require(fabric_add_cable(fabric, leaf, spine, kUplinkBps, &failure));
        for (uint32_t host = i * kHostsPerLeaf; host < (i + 1) * kHostsPerLeaf; host++)
            require(fabric_add_cable(fabric, host, leaf, kHostBps, &failure));
    }
}

// A flow is a job of two hosts that sends once.
static void add_job(scenario *scenario, const PlainFlow &flow)
{
    const std::string name = "flow" + std::to_string(scenario->job_count);
    const uint32_t hosts[] = {flow.from, flow.to};
    scenario_job *job = scenario_add_job(scenario, name.c_str(), &failure);
    step send = {.type = STEP_COLLECTIVE, .bytes = flow.bytes};

    require(job && job_place(scenario, job, hosts, 2, 1, &failure) &&
            job_traffic(scenario, job, COLLECTIVE_SENDRECV, 0, &send.traffic, &failure) &&
            job_add_step(scenario, job, &send, &failure));
    job->start_ns = flow.start_ns;
    job->iterations = 1;
}

static Timed run_ours(uint32_t leaves, const std::vector<PlainFlow> &flows)
{
    scenario scenario = {.duration_ns = 3600 * SECOND_NS};
    const setting setting = {.scenario = &scenario, .policy = policy_find("fair", &failure)};
    std::vector<job_result> results(flows.size());
    Timed timed;

    build_fabric(&scenario.fabric, leaves);
    for (const PlainFlow &flow : flows)
        add_job(&scenario, flow);

    const double began_s = cpu_s();

    require(simulate(&setting, results.data(), &failure));
    timed.cpu_s = cpu_s() - began_s;
    for (const job_result &result : results)
        timed.durations_s.push_back(result.iteration_s);
    scenario_clear(&scenario);
    return timed;
}

static std::vector<s4u::LinkInRoute> add_links(s4u::NetZone *zone, const std::string &name,
                                               uint32_t count, double bps)
{
    std::vector<s4u::LinkInRoute> links;

    for (uint32_t i = 0; i < count; i++)
        links.emplace_back(zone->create_link(name + std::to_string(i), bps / 8)->seal());
    return links;
}

// The routes are written out here, so that they check our router too.
static std::vector<s4u::Host *> build_platform(uint32_t leaves, const std::vector<PlainFlow> &flows)
{
    s4u::NetZone *zone = s4u::create_full_zone("fabric");
    const auto host_up = add_links(zone, "host-up", leaves * kHostsPerLeaf, kHostBps);
    const auto host_down = add_links(zone, "host-down", leaves * kHostsPerLeaf, kHostBps);
    const auto leaf_up = add_links(zone, "leaf-up", leaves, kUplinkBps);
    const auto leaf_down = add_links(zone, "leaf-down", leaves, kUplinkBps);
    std::vector<s4u::Host *> hosts;
    std::set<std::pair<uint32_t, uint32_t>> pairs;

    for (uint32_t i = 0; i < leaves * kHostsPerLeaf; i++)
        hosts.push_back(zone->create_host("h" + std::to_string(i), 1e9)->seal());
    for (const PlainFlow &flow : flows)
        pairs.emplace(flow.from, flow.to);
    for (const auto &[from, to] : pairs) {
        std::vector<s4u::LinkInRoute> route = {host_up[from], host_down[to]};

        if (from / kHostsPerLeaf != to / kHostsPerLeaf)
            route.insert(route.begin() + 1,
                         {leaf_up[from / kHostsPerLeaf], leaf_down[to / kHostsPerLeaf]});
        zone->add_route(hosts[from]->get_netpoint(), hosts[to]->get_netpoint(), nullptr, nullptr,
                        route, false);
    }
    zone->seal();
    return hosts;
}

// One actor starts every flow and looks at none until the end, which is SimGrid's cheapest way.
static Timed run_simgrid(uint32_t leaves, const std::vector<PlainFlow> &flows)
{
    const s4u::Engine engine("simgrid_bench");

    xbt_log_control_set("root.thresh:warning");
    // CM02 is plain max-min: no slow start, no bandwidth factor, no bias by round trip.
    s4u::Engine::set_config("network/model:CM02");
    s4u::Engine::set_config("network/crosstraffic:0");
    s4u::Engine::set_config("network/TCP-gamma:0");

    const std::vector<s4u::Host *> hosts = build_platform(leaves, flows);
    Timed timed;

    s4u::Actor::create("starter", hosts[0], [&] {
        std::vector<s4u::CommPtr> comms;

        for (const PlainFlow &flow : flows) {
            s4u::this_actor::sleep_until(clock_seconds(flow.start_ns));
            comms.push_back(s4u::Comm::sendto_async(hosts[flow.from], hosts[flow.to], flow.bytes));
        }
        for (size_t i = 0; i < flows.size(); i++) {
            comms[i]->wait();
            timed.durations_s.push_back(comms[i]->get_finish_time() -
                                        clock_seconds(flows[i].start_ns));
        }
    });

    const double began_s = cpu_s();

    engine.run();
    timed.cpu_s = cpu_s() - began_s;
    return timed;
}

int main(int argc, char **argv)
{
    uint64_t leaves = 0;
    uint64_t count = 0;
    int64_t spread_ns = 0;

    if (argc != 4) {
        fputs("Usage: simgrid_bench LEAVES FLOWS SPREAD\n", stderr);
        return 2;
    }
    require(units_parse_count(argv[1], 1, 1000, &leaves, &failure) &&
            units_parse_count(argv[2], 1, SCENARIO_MAX_JOBS, &count, &failure) &&
            units_parse_time(argv[3], &spread_ns, &failure));

    const std::vector<PlainFlow> flows = draw_flows(leaves * kHostsPerLeaf, count, spread_ns);
    const Timed ours = run_ours(leaves, flows);
    const Timed theirs = run_simgrid(leaves, flows);
    double difference = 0;

    for (size_t i = 0; i < flows.size(); i++) {
        const double ratio = ours.durations_s[i] / theirs.durations_s.at(i);

        difference = std::isnan(ratio) ? INFINITY : std::max(difference, std::abs(ratio - 1));
    }
    printf("%g %g %g\n", difference, theirs.cpu_s, ours.cpu_s);
    return EXIT_SUCCESS;
}

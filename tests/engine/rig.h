// An engine on a small fabric, with the orders that it has given and a clock that the test moves.
#pragma once

#include "tests/support/support.h"

#include <cmath>
#include <list>
#include <map>

extern "C" {
#include "common/base/clock.h"
#include "engine/engine.h"
#include "engine/policy/policy.h"
#include "model/topology/clos.h"
#include "model/traffic/router.h"
}

struct RigOptions {
    const char *policy = "tactus";
    uint32_t leaves = 2;
    uint32_t hosts_per_leaf = 4;
    uint32_t spines = 1;
    fabric_routing routing = FABRIC_ECMP;
    int64_t delay_ns = 0;
    engine_aim aim = ENGINE_AIM_SLOWDOWN;
};

// A communicator with one pattern.
struct Stream {
    engine_job *job;
    engine_communicator *communicator;
    engine_pattern *pattern;
    std::map<uint32_t, double> loads; // shares of links at solo speed, worked out here
    bool is_running = false;
    uint64_t collectives = 0;
    double speed = ORDER_FREE;
    double standing_speed = ORDER_FREE;
    size_t order_count = 0;
};

class Rig
{
public:
    static constexpr double kLinkBytesPerS = 1e9;

    explicit Rig(const RigOptions &options = {})
    {
        const clos shape = {.pods = 1,
                            .leaves = options.leaves,
                            .spines = options.spines,
                            .hosts_per_leaf = options.hosts_per_leaf,
                            .nics = 1,
                            .rails = 1,
                            .uplinks = 1,
                            .host_link_bps = 8 * kLinkBytesPerS,
                            .spine_link_bps = 8 * kLinkBytesPerS};
        const engine_options settings = {&policy_, options.aim, options.delay_ns};

        policy_ = *policy_find(options.policy, &problem);
        policy_.is_checked = false; // one collective is too little for a link to be confirmed
        EXPECT_TRUE(clos_build(&network, &shape, &problem)) << problem.text;
        network.routing = options.routing;
        router_ = router_create(&network);
        core = engine_create(&network, &settings);
    }

    ~Rig()
    {
        engine_destroy(core);
        router_destroy(router_);
        fabric_clear(&network);
    }

    Rig(const Rig &) = delete;

    Stream &add_job(const std::vector<uint32_t> &ring, const engine_job_info &info = {1, 1})
    {
        return add_stream(engine_add_job(core, &info, now_ns), ring);
    }

    Stream &add_stream(engine_job *job, const std::vector<uint32_t> &ring)
    {
        Stream &stream = streams.emplace_back(Stream{job});

        stream.communicator = engine_add_communicator(core, job, &stream);
        add_pattern(stream, ring);
        return stream;
    }

    // The stream's later collectives go round this ring.
    void add_pattern(Stream &stream, const std::vector<uint32_t> &ring)
    {
        std::vector<connection> flows;

        for (size_t i = 0; i < ring.size(); i++)
            flows.push_back({.from = ring[i], .to = ring[(i + 1) % ring.size()], .share = 1});
        stream.pattern =
            engine_add_pattern(core, stream.communicator, flows.data(), flows.size(), &problem);
        ASSERT_NE(stream.pattern, nullptr) << problem.text;
        stream.loads.clear();
        for (const connection &each : flows) {
            route path;

            ASSERT_TRUE(router_find(router_, &each, &path, &problem));
            for (size_t i = 0; i < path.hop_count; i++)
                stream.loads[path.hops[i].link] += path.hops[i].fraction *
                                                   engine_solo_bytes_per_s(stream.pattern) /
                                                   kLinkBytesPerS;
        }
    }

    // Its orders go to the stream, of which nothing else is used.
    engine_transfer *add_transfer(Stream &stream, uint32_t from, uint32_t to, double solo_ms = 0,
                                  int64_t deadline_ns = NEVER_NS, double weight = 1)
    {
        const engine_transfer_info info = {.owner = &stream,
                                           .flow = {.from = from, .to = to},
                                           .bytes = solo_ms / 1e3 * kLinkBytesPerS,
                                           .deadline_ns = deadline_ns,
                                           .weight = weight};
        engine_transfer *transfer = engine_add_transfer(core, &info, now_ns, &problem);

        stream.collectives = 1;
        decide();
        return transfer;
    }

    void remove_job(engine_job *job)
    {
        engine_remove_job(core, job, now_ns);
        streams.remove_if([job](const Stream &stream) { return stream.job == job; });
        decide();
    }

    void ready(Stream &stream, double solo_ms)
    {
        stream.is_running = true;
        stream.collectives++;
        stream.speed = stream.standing_speed;
        engine_ready(core, stream.pattern, solo_ms / 1e3 * engine_solo_bytes_per_s(stream.pattern),
                     now_ns);
        decide();
    }

    void progress(Stream &stream, double fraction)
    {
        engine_progress(core, stream.communicator, fraction, now_ns);
        decide();
    }

    void done(Stream &stream)
    {
        stream.is_running = false;
        engine_done(core, stream.communicator, now_ns);
        decide();
    }

    // The link carried so many seconds' worth in the second that has just ended.
    void count(uint32_t link, double carried_s, double speed_bps = NAN, port_state state = LINK_UP)
    {
        link_sample sample = link_sample_unknown();

        sample.interval_ns = SECOND_NS;
        sample.lifetime_ns = 3 * SECOND_NS;
        sample.sent_bytes = carried_s * kLinkBytesPerS;
        sample.speed_bps = speed_bps;
        sample.state = state;
        engine_sample_link(core, link, &sample, now_ns);
        decide();
    }

    // Lets time pass, and meets each deadline on the way.
    void wait(double ms)
    {
        const int64_t until_ns = now_ns + std::llround(ms * 1e6);

        while (engine_deadline_ns(core) <= until_ns) {
            now_ns = std::max(now_ns, engine_deadline_ns(core));
            decide();
        }
        now_ns = until_ns;
    }

    void decide()
    {
        const order *orders;
        const size_t count = engine_decide(core, now_ns, &orders);

        for (size_t i = 0; i < count; i++) {
            Stream &stream = *static_cast<Stream *>(orders[i].owner);

            EXPECT_EQ(orders[i].collective, stream.collectives);
            stream.speed = orders[i].speed;
            stream.standing_speed = orders[i].standing_speed;
            stream.order_count++;
            log.insert(log.end(), {double(now_ns), stream.speed, stream.standing_speed});
        }
        ASSERT_GT(engine_deadline_ns(core), now_ns);
    }

    fabric network = {};
    engine *core;
    error problem;
    int64_t now_ns = 0;
    std::list<Stream> streams;
    std::vector<double> log; // every order

private:
    policy policy_;
    router *router_;
};

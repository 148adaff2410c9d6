// Modelled jobs under real agents and a real scheduler, and what `status` says of them.
#pragma once

#include "tests/support/support.h"

#include <cmath>
#include <set>

extern "C" {
#include "common/base/random.h"
#include "tests/support/training/cluster.h"
}

// What tests compare of a struct health.
struct Finding {
    std::string cause;
    std::vector<uint32_t> ranks;

    bool operator==(const Finding &) const = default;
};

inline void PrintTo(const Finding &finding, std::ostream *stream)
{
    *stream << '"' << finding.cause << "\" of " << testing::PrintToString(finding.ranks);
}

class Health : public testing::Test
{
protected:
    static constexpr int64_t kWarmUpNs = 15 * SECOND_NS;

    ~Health() override
    {
        stop_cluster();
    }

    static model_spec job_of(model_shape shape, uint32_t hosts, uint32_t gpus = 1)
    {
        return {.name = "job",
                .seed = 1,
                .shape = shape,
                .hosts = hosts,
                .gpus = gpus,
                .nics = gpus,
                .stages = 2,
                .iteration_ns = 500 * MILLISECOND_NS,
                .network_share = 0.2,
                .jitter = 0.01,
                .speed_spread = 0.01,
                .stage_spread = 0.15};
    }

    void start_cluster(uint32_t hosts)
    {
        stop_cluster();
        options.hosts = hosts;
        cluster = model_cluster_create(&options);
    }

    void stop_cluster()
    {
        if (cluster)
            model_cluster_destroy(cluster);
        cluster = nullptr;
    }

    void start_job(const model_spec &spec, uint32_t first_host = 0)
    {
        job = model_cluster_start(cluster, &spec, first_host);
        pass(kWarmUpNs);
    }

    // In a new cluster of its own.
    void start(const model_spec &spec)
    {
        start_cluster(spec.hosts);
        start_job(spec);
    }

    void pass(int64_t span_ns)
    {
        model_cluster_run(cluster, span_ns);
    }

    // These two are valid until the next call on the cluster.
    const struct status &status(const identity *key = nullptr)
    {
        const request request = {.command = REQUEST_STATUS};
        const message *answer = model_cluster_ask(cluster, key, &request);

        if (answer->type != MESSAGE_STATUS)
            throw std::runtime_error(answer->as.reply.text);
        return answer->as.status;
    }

    const struct health &health(const std::string &name = "job", const identity *key = nullptr)
    {
        const struct status &all = status(key);

        for (size_t i = 0; i < all.job_count; i++) {
            if (all.jobs[i].name == name)
                return all.jobs[i].health;
        }
        throw std::runtime_error("status lacks " + name);
    }

    Finding finding(const std::string &name = "job")
    {
        const struct health &own = health(name);
        Finding found = {health_cause_code(own.cause)};

        for (size_t i = 0; i < own.rank_count; i++)
            found.ranks.push_back(own.ranks[i].rank);
        return found;
    }

    // The first finding whose state is not ok, or else the last. So no other has come before it.
    Finding alarm_within(int seconds)
    {
        for (int i = 0; i < 2 * seconds && health_state_of(health().cause) == HEALTH_OK; i++)
            pass(SECOND_NS / 2);
        return finding();
    }

    testing::AssertionResult stays_ok(int seconds)
    {
        alarm_within(seconds);
        if (health_state_of(health().cause) == HEALTH_OK)
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << health().text;
    }

    // Each as "from>to".
    std::set<std::string> connections()
    {
        const struct health &own = health();
        std::set<std::string> found;

        for (size_t i = 0; i < own.connection_count; i++)
            found.insert(std::to_string(own.connections[i].from.rank) + ">" +
                         std::to_string(own.connections[i].to.rank));
        return found;
    }

    std::set<std::string> links(const identity *key = nullptr)
    {
        const struct health &own = health("job", key);
        std::set<std::string> found;

        for (size_t i = 0; i < own.link_count; i++)
            found.insert(own.links[i].name);
        return found;
    }

    model_cluster_options options = {.seed = 1, .tick_ns = 50 * MILLISECOND_NS};
    model_cluster *cluster = nullptr;
    model_job *job = nullptr; // the latest
};

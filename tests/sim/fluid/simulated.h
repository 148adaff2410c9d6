// Runs scenarios that are written in a test.
#pragma once

#include "tests/support/support.h"

extern "C" {
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "model/topology/topology.h"
#include "sim/fluid/simulation.h"
#include "sim/scenario/read.h"
}

// h0 h1 h2 - leaf0 - spine0 - leaf1 - h3 h4 h5. Every link moves 1 MB in a millisecond.
inline const std::string kTwoLeaves = "fabric:\n"
                                      "  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, "
                                      "host_link: 8Gbps, spine_link: 8Gbps}\n";

// The default policy, but believing the fabric and with no spells, so that its orders can be
// foreseen.
inline const policy *unchecked_tactus()
{
    static const policy unchecked = [] {
        error unused;
        policy copy = *policy_find("tactus", &unused);

        copy.is_checked = false;
        return copy;
    }();

    return &unchecked;
}

class Simulated
{
public:
    explicit Simulated(const std::string &yaml)
    {
        const Scratch scratch;

        if (!scenario_load(&scenario_, scratch.write("scenario.yaml", yaml).c_str(), &error_))
            throw std::runtime_error(error_.text);
        results_.resize(scenario_.job_count);
        transfers_.resize(scenario_.transfer_count);
    }
    ~Simulated()
    {
        scenario_clear(&scenario_);
    }
    Simulated(const Simulated &) = delete;

    void tell_scheduler(const std::string &fabric_yaml)
    {
        const Scratch scratch;
        fabric told{};

        EXPECT_TRUE(fabric_load(&told, scratch.write("told.yaml", fabric_yaml).c_str(), &error_) &&
                    scenario_tell_speeds(&scenario_, &told, &error_))
            << error_.text;
        fabric_clear(&told);
    }

    // Returns the error, or "".
    std::string attempt(const policy *policy)
    {
        options.scenario = &scenario_;
        options.policy = policy;
        options.transfers = transfers_.data();
        return simulate(&options, results_.data(), &error_) ? "" : error_.text;
    }
    std::string attempt(const char *name)
    {
        return attempt(policy_find(name, &error_));
    }

    template <typename Policy> Simulated &under(Policy policy)
    {
        EXPECT_EQ(attempt(policy), "");
        return *this;
    }

    std::vector<double> comm_ms() const
    {
        return column(&job_result::comm_s);
    }
    std::vector<double> held_ms() const
    {
        return column(&job_result::held_s);
    }
    std::vector<double> iteration_ms() const
    {
        return column(&job_result::iteration_s);
    }
    uint64_t iterations(size_t job) const
    {
        return results_.at(job).iterations;
    }

    const job_result &job(size_t index) const
    {
        return results_.at(index);
    }
    const transfer_result &transfer(size_t index) const
    {
        return transfers_.at(index);
    }

    setting options = {.seed = 1};

private:
    std::vector<double> column(double job_result::*seconds) const
    {
        std::vector<double> ms;

        for (const job_result &result : results_)
            ms.push_back(1000 * result.*seconds);
        return ms;
    }

    scenario scenario_{};
    std::vector<job_result> results_;
    std::vector<transfer_result> transfers_;
    error error_;
};

// Exact but for the clock, which rounds each event to a nanosecond.
inline auto Exactly(const std::vector<double> &ms)
{
    return testing::Pointwise(testing::DoubleNear(1e-5), ms);
}

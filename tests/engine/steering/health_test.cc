// One job sends each way between two leaves, by one subflow for each of two spines.
#include "tests/engine/rig.h"

#include <array>
#include <set>

extern "C" {
#include "engine/steering/steering.h"
}

namespace health_test
{

class Health : public testing::Test
{
protected:
    static constexpr int64_t kIntervalNs = 500 * MILLISECOND_NS;
    static constexpr uint64_t kFirstSpine = 100;

    Health()
    {
        for (uint32_t side = 0; side < 2; side++) {
            const uint64_t far_leaf = 201 - side;
            const std::array<probed_path, 2> paths = {
                {{5000, {kFirstSpine, far_leaf}}, {5001, {kFirstSpine + 1, far_leaf}}}};
            report_connection report{};

            report.knowledge = PATHS_KNOWN;
            report.has_choices = true;
            report.subflows = report.choices = paths.data();
            report.subflow_count = report.choice_count = paths.size();
            handles_.at(side) = steering_add_connection(
                core_, fabric_nic_link(&rig_.network, host(side), 0), nullptr);
            steering_note_connection(core_, handles_.at(side), &report, 0);
        }

        const std::array<connection, 2> ring = {
            {{host(0), host(1), 0, 0, 1, 0}, {host(1), host(0), 0, 0, 1, 0}}};

        steering_update_pattern(core_, steering_add_pattern(core_, job_, nullptr), ring.data(),
                                handles_.data(), ring.size(), 0);
    }

    ~Health() override
    {
        steering_remove_job(core_, job_);
        for (steered_connection *handle : handles_)
            steering_remove_connection(core_, handle);
        steering_destroy(core_);
    }

    // For one interval, that side's subflows go at these parts of a link's speed.
    void send(uint32_t side, double by_first_spine, double by_second_spine)
    {
        now_ns_ += kIntervalNs;
        for (const uint32_t subflow : {1U, 0U}) {
            const double part = subflow == 0 ? by_first_spine : by_second_spine;
            const auto bytes =
                static_cast<uint64_t>(part * Rig::kLinkBytesPerS * clock_seconds(kIntervalNs));
            const report_rate rate = {0, subflow, kIntervalNs, bytes, kIntervalNs};

            steering_note_rate(core_, handles_.at(side), &rate, now_ns_);
        }
    }

    // How many leaves have a link that is avoided, that long from now.
    size_t leaves_blamed(int64_t later_ns = 0) const
    {
        std::set<uint32_t> leaves;
        slow_link link{};

        for (size_t cursor = 0; steering_next_slow_link(core_, &cursor, now_ns_ + later_ns, &link);)
            leaves.insert(link.leaf);
        return leaves.size();
    }

    void blame_first_spine()
    {
        for (int i = 0; i < 3; i++)
            send(0, 0.1, 0.4);
        ASSERT_EQ(leaves_blamed(), 1U);
    }

private:
    uint32_t host(uint32_t side) const
    {
        return fabric_find(&rig_.network, side == 0 ? "h0" : "h1");
    }

    Rig rig_{{.hosts_per_leaf = 1, .spines = 2}};
    steering *core_ = steering_create(&rig_.network, 1);
    steering_job *job_ = steering_add_job(core_);
    std::array<steered_connection *, 2> handles_{};
    int64_t now_ns_ = 10 * SECOND_NS;
};

TEST_F(Health, BlamesNothingForOneSlowInterval)
{
    send(1, 0.1, 0.4);
    EXPECT_EQ(leaves_blamed(), 0U);
}

TEST_F(Health, BlamesTheOtherDirectionOfASlowCableAtOnce)
{
    blame_first_spine();
    send(1, 0.1, 0.4);
    EXPECT_EQ(leaves_blamed(), 2U);
    EXPECT_EQ(leaves_blamed(10 * SECOND_NS), 2U);
}

TEST_F(Health, SoonRetriesAPathWhoseAcknowledgementsMayBeSlow)
{
    blame_first_spine();
    for (int i = 0; i < 2; i++) {
        send(0, 0.1, 0.4);
        send(1, 0.4, 0.1);
    }
    EXPECT_EQ(leaves_blamed(), 2U);
    EXPECT_EQ(leaves_blamed(10 * SECOND_NS), 1U);
}

} // namespace health_test

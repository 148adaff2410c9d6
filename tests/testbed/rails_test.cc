// Real NCCL on hosts of four rails, which a Slurm topology.conf describes to the scheduler.
#include "tests/testbed/fixture.h"

#include <map>
#include <set>
#include <sstream>

extern "C" {
#include "analysis/recording/frames.h"
}

using testing::Contains;
using testing::HasSubstr;

class Rails : public Testbed
{
protected:
    // A host's link, as the fabric names it.
    using Links = std::set<std::string>;

    static std::string link(const std::string &host, uint32_t rail)
    {
        return host + (host.starts_with("gpu-a") ? ":rack1" : ":rack2") + "/rail" +
               std::to_string(rail);
    }

    // Returns the jobs' results. They end by their count of iterations, whatever the machine's
    // load.
    Json run_jobs(const std::string &jobs, std::vector<std::string> flags)
    {
        const std::string scenario =
            "fabric: {file: " TACTUS_SOURCE_DIR "/traces/testbed/rails/topology.conf, nics: 4, "
            "rails: 4, host_link: 400Mbps, uplink: 100Mbps}\nduration: 1h\njobs:" +
            jobs;

        flags.insert(flags.end(), {"--policy", "tactus", "--watch", scratch_.path("watch"),
                                   "--record", scratch_.path("recording")});

        const Json run = runs(scenario, flags)[0];

        read_watch();
        return run["jobs"];
    }

    // By the kernel's counters. NCCL's bootstrap comes to kilobytes, and a job to megabytes.
    Links used_links() const
    {
        Links links;

        for (const auto &[name, bytes] : sent_) {
            if (name.starts_with("gpu-") && bytes > 1e6)
                links.insert(name);
        }
        return links;
    }

    // Those by which the scheduler has recorded each job to send, or to receive.
    std::map<std::string, Links> believed_links() const
    {
        const std::string path = scratch_.path("recording");
        std::map<std::string, Links> links;
        struct source file = {};
        struct frames reader = {.source = &file, .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};
        struct record entry = {};
        struct error failure = {};
        bool is_found = source_open(&file, path.c_str(), &failure);

        while (is_found && frames_next(&reader, &entry, &is_found, &failure) && is_found) {
            for (size_t i = 0; entry.type == RECORD_PATTERN && i < entry.as.pattern.flow_count;
                 i++) {
                const record_flow &flow = entry.as.pattern.flows[i];

                links[entry.as.pattern.job].insert(
                    {link(flow.from, flow.from_nic), link(flow.to, flow.to_nic)});
                EXPECT_EQ(flow.from_nic, flow.to_nic);
            }
        }
        EXPECT_STREQ(failure.text, "");
        source_close(&file);
        msgpack_zone_free(reader.zone);
        return links;
    }

    static Links links_of(const std::vector<std::string> &hosts, const std::vector<uint32_t> &rails)
    {
        Links links;

        for (const std::string &host : hosts) {
            for (const uint32_t rail : rails)
                links.insert(link(host, rail));
        }
        return links;
    }

    std::map<std::string, double> orders_;
    std::map<std::string, std::set<std::string>> reasons_;

private:
    void read_watch()
    {
        std::istringstream lines(read_file(scratch_.path("watch")));

        for (std::string time, kind, name, rest;
             lines >> time >> kind >> name >> std::ws && std::getline(lines, rest);) {
            if (kind == "sent")
                sent_[name] = std::stod(rest);
            else if (kind == "job")
                orders_[name] = std::stod(rest);
            else if (kind == "unpaced")
                reasons_[name].insert(rest);
        }
    }

    std::map<std::string, double> sent_;
};

// One channel spares NCCL most of the buffers that it would clear for 24 ranks.
TEST_F(Rails, JobsGetOrdersOnlyWhereTheyShareARail)
{
    const Json jobs = run_jobs(R"(
  - name: a
    hosts: [gpu-a01, gpu-b01]
    gpus_per_host: 4
    groups: {own: [[0, 4], [1, 5]]}
    iterations: 4
    steps: &steps [{compute: 100ms}, {allreduce: 1MB, group: own}]
  - {name: b, hosts: [gpu-a02, gpu-b02], gpus_per_host: 4, groups: {own: [1, 5]}, iterations: 4, steps: *steps}
  - {name: c, hosts: [gpu-a02, gpu-b01], gpus_per_host: 4, groups: {own: [3, 7]}, iterations: 4, steps: *steps}
)",
                               {"--channels", "1", "--chunk", "64KiB"});
    auto believed = believed_links();
    Links all_believed;

    EXPECT_EQ(believed["a"], links_of({"gpu-a01", "gpu-b01"}, {0, 1}));
    EXPECT_EQ(believed["b"], links_of({"gpu-a02", "gpu-b02"}, {1}));
    EXPECT_EQ(believed["c"], links_of({"gpu-a02", "gpu-b01"}, {3}));
    for (const auto &[name, links] : believed)
        all_believed.insert(links.begin(), links.end());
    EXPECT_EQ(used_links(), all_believed);
    EXPECT_GT(orders_["a"], 0);
    EXPECT_GT(orders_["b"], 0);
    EXPECT_EQ(orders_["c"], 0);
    EXPECT_EQ(jobs[2]["held_s"].number(), 0);
    EXPECT_THAT(reasons_["c"], Contains("shares no link"));
}

// Here a rank sends by other NICs than its nearest: a ring leaves a host where it entered.
TEST_F(Rails, RingsAndAllToAllsKeepToTheRailsThatNcclChose)
{
    run_jobs(R"(
  - name: a
    hosts: [gpu-a01, gpu-b01]
    gpus_per_host: 4
    iterations: 3
    steps: [{compute: 100ms}, {allgather: 4MB}, {alltoall: 2MB}]
)",
             {"--chunk", "64KiB"});

    EXPECT_EQ(believed_links()["a"], links_of({"gpu-a01", "gpu-b01"}, {0, 1, 2, 3}));
    EXPECT_EQ(used_links(), believed_links()["a"]);
}

// A single GPU has all four NICs.
TEST_F(Rails, JobsDescribedAsOneNicAreNotPacedAndStatusSaysHowToFixThat)
{
    const Json jobs =
        run_jobs(R"(
  - {name: a, hosts: [gpu-a01, gpu-b01], iterations: 4, steps: &steps [{compute: 100ms}, {allreduce: 4MB}]}
  - {name: b, hosts: [gpu-a02, gpu-b02], iterations: 4, steps: *steps}
)",
                 {"--fabric", TACTUS_SOURCE_DIR "/traces/testbed/rails/one-nic.yaml"});

    EXPECT_EQ(used_links(), links_of({"gpu-a01", "gpu-a02", "gpu-b01", "gpu-b02"}, {0, 1, 2, 3}));
    for (const char *name : {"a", "b"}) {
        EXPECT_EQ(orders_[name], 0);
        EXPECT_EQ(jobs.find("name", name)["held_s"].number(), 0);
        EXPECT_THAT(reasons_[name], Contains(HasSubstr("--nics and --rails")));
    }
}

// nccl_bench limits|ib|contender|loopback: the runs behind scripts/bench/nccl, which judges them.
// It prints a line of numbers for each round. All are on the default path, with NCCL's own chunk
// sizes.
#include "tests/conformance/harness/cluster.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <span>

namespace
{

const Site kWired = {.hosts = 2, .nics = {"eth0"}, .mbps = 400};

std::string pauses(int count)
{
    std::string steps;

    while (count-- > 0)
        steps += " pause";
    return steps;
}

// Has a job that is at a pause run one step, and returns that step's line.
Json take_turn(const Job &job, const std::string &step)
{
    const size_t earlier = split(job.process(0).out(), '\n').size();

    job.resume(step);
    return job.await_step(earlier);
}

Job start_connected(Cluster &cluster, Launch launch, int rounds)
{
    launch.steps = pauses(rounds + 1);
    Job job = cluster.start(launch);

    take_turn(job, "allreduce:4000000");
    return job;
}

// Prints the limit, the rate reached, and the rate of bare NCCL, in Mbit/s.
void measure_limits(const Site &site, int collective_bytes, int seconds)
{
    Cluster cluster(site);
    const auto step_at = [&](int mbps) {
        const int rounds = 2 + int(seconds * 1e6 * mbps / 8 / collective_bytes);

        return "allreduce:" + std::to_string(collective_bytes) + ":" + std::to_string(rounds);
    };
    const double link_mbps =
        cluster.run({.steps = step_at(site.mbps), .is_bare = true}).step(0)["steady_mbps"].number();

    for (const int percent : {25, 50, 75, 100}) {
        const int mbps = site.mbps * percent / 100;
        const Launch launch = {.name = "at" + std::to_string(percent), .steps = step_at(mbps)};
        const Job job = cluster.start_limited(std::to_string(mbps) + "Mbps", launch).finished();

        std::cout << mbps << " " << job.step(2)["steady_mbps"].number() << " " << link_mbps
                  << std::endl;
    }
}

// Prints the mean time of a collective in observe mode and in active mode, in ms.
void measure_contender(int rounds)
{
    Cluster cluster(kWired);
    const Job contender = cluster.start({.name = "rare", .steps = "allreduce:1000000:1000000:670"});
    const Job job = start_connected(cluster, {}, 2 * rounds);
    Words modes = {"observe", "active"};

    for (int round = 0; round < rounds; round++, std::ranges::reverse(modes)) {
        std::map<std::string, double> mean_ms;

        for (const std::string &mode : modes) {
            cluster.ask({"ctl", "mode", mode});
            mean_ms[mode] = take_turn(job, "allreduce:6000000:8:300")["mean_ms"].number();
        }
        std::cout << mean_ms["observe"] << " " << mean_ms["active"] << std::endl;
    }
    if (!(cluster.status_of("a")["orders"].number() > 0 &&
          cluster.status_of("rare")["collectives"].number() > rounds))
        throw std::runtime_error("the two jobs were not coordinated: " + cluster.ask({"status"}));
}

// Prints the median time of a collective without Tactus, on the default path and on `tcp`, in ms.
void measure_loopback_once(int rounds)
{
    // On hosts of their own, the jobs share no link, and so get no orders.
    Cluster cluster({.hosts = 6, .mbps = 25000});
    Job jobs[] = {
        start_connected(cluster, {.name = "bare", .is_bare = true}, rounds),
        start_connected(cluster, {.name = "default", .first_host = 2}, rounds),
        start_connected(cluster, {.name = "tcp", .first_host = 4, .variables = kTcp.variables},
                        rounds),
    };
    int order[] = {0, 1, 2};

    for (int round = 0; round < rounds; round++, std::ranges::next_permutation(order)) {
        double median_ms[3];

        for (const int i : order)
            median_ms[i] = take_turn(jobs[i], "allreduce:32000000:11")["median_ms"].number();
        std::cout << median_ms[0] << " " << median_ms[1] << " " << median_ms[2] << std::endl;
    }
    // A plugin that had failed to load would have looked free.
    for (Job &job : std::span(jobs).subspan(1)) {
        if (!job.finish() || cluster.counts(job.name(), job.truth()) != job.truth() ||
            cluster.status_of(job.name())["held_s"].number() != 0)
            throw std::runtime_error(job.name() + " was miscounted or held: " + job.log());
    }
}

} // namespace

int main(int argc, char **argv)
try {
    const std::string part = argc == 2 ? argv[1] : "";

    if (part == "limits") {
        measure_limits(kWired, 25000000, 10);
    } else if (part == "ib") {
        measure_limits({.hosts = 2, .mbps = 40, .rdma = Rdma::wire}, 8000000, 26);
    } else if (part == "contender") {
        measure_contender(24);
    } else if (part == "loopback") {
        // Where a process's memory happens to lie changes its speed, so there are several.
        for (int launch = 0; launch < 30; launch++)
            measure_loopback_once(12);
    } else {
        throw std::runtime_error("give limits, ib, contender or loopback");
    }
} catch (const std::exception &error) {
    std::cerr << "nccl_bench: " << error.what() << std::endl;
    return EXIT_FAILURE;
}

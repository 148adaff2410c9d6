// A made-up job, as each tool would record it, and what it truly sends between hosts.
#pragma once

#include "tests/sim/scenario/loaded.h"

#include <algorithm>
#include <numeric>

using Ranks = std::vector<int>;
using HostBytes = std::map<std::pair<int, int>, double>;

inline Ranks strided(int first, int stride, int size)
{
    Ranks ranks;

    for (int i = 0; i < size; i++)
        ranks.push_back(first + i * stride);
    return ranks;
}

class MadeUpJob
{
public:
    MadeUpJob(int ranks, int gpus_per_host) : gpus_(gpus_per_host), calls_(ranks)
    {
        communicator(strided(0, 1, ranks));
    }

    // The whole job's is number 0.
    size_t communicator(const Ranks &ranks)
    {
        communicators_.push_back(ranks);
        return communicators_.size() - 1;
    }

    void allreduce(size_t id, long bytes)
    {
        const Ranks &ranks = communicators_[id];
        const double size = (double)ranks.size();

        for (size_t i = 0; i < ranks.size(); i++) {
            calls_[ranks[i]].push_back({"AllReduce", id, bytes});
            count(ranks[i], ranks[(i + 1) % ranks.size()], (double)bytes * 2 * (size - 1) / size);
        }
    }

    struct Send {
        int from; // places in the communicator
        int to;
        long bytes;
    };

    // Each rank makes its part of them as one batch.
    void batch(size_t id, const std::vector<Send> &sends)
    {
        const Ranks &ranks = communicators_[id];
        std::vector<bool> has_begun(ranks.size());

        for (const Send &send : sends) {
            calls_[ranks[send.from]].push_back(
                {"Send", id, send.bytes, send.to, has_begun[send.from]});
            has_begun[send.from] = true;
            calls_[ranks[send.to]].push_back(
                {"Recv", id, send.bytes, send.from, has_begun[send.to]});
            has_begun[send.to] = true;
            count(ranks[send.from], ranks[send.to], (double)send.bytes);
        }
    }

    std::string log(int rank, int iterations = 3) const
    {
        const std::string origin = "n" + text(rank / gpus_) + ":" + text(100 + rank) + ":9 [" +
                                   text(rank % gpus_) + "] NCCL INFO ";
        std::map<size_t, int> launches;
        std::ostringstream out;

        for (size_t id = 0; id < communicators_.size(); id++) {
            const int place = place_of(rank, id);
            const size_t size = communicators_[id].size();

            if (place < 0 || (id == 0 && !logs_world))
                continue;
            out << origin << "ncclCommInitRankConfig comm 0x" << 100 + id << " rank " << place
                << " nranks " << size << " cudaDev " << rank % gpus_ << " nvmlDev " << rank % gpus_
                << " busId 1b000 commId 0x" << 500 + id << " - Init START\n"
                << origin << "comm 0x" << 100 + id << " rank " << place << " nRanks " << size
                << " nNodes " << size / neighbours(rank, id) << " localRanks "
                << neighbours(rank, id) << " localRank 0 MNNVL 0\n";
        }
        for (int i = 0; i < iterations; i++) {
            for (const Call &call : calls_[rank])
                out << origin << call.name << ": opCount " << std::hex
                    << (launches[call.id] += !call.joins_previous) << std::dec
                    << " sendbuff 0x1 recvbuff 0x2 count " << call.bytes << " datatype 0 op 0 root "
                    << call.peer << " comm 0x" << 100 + call.id
                    << " [nranks=" << communicators_[call.id].size() << "] stream 0x3\n";
        }
        return out.str();
    }

    // Each launch takes 1 ms, after 1 ms of compute.
    std::string profile(int rank) const
    {
        std::ostringstream out;
        long now = 1000;
        int launch = 0;

        out << R"({"host_name": "n)" << rank / gpus_ << R"(", "deviceProperties": [{})"
            << repeated(", {}", gpus_ - 1) << R"(], "distributedInfo": {"rank": )" << rank
            << R"(, "world_size": )" << calls_.size() << R"(}, "traceEvents": [{})";
        for (int step = 0; step < 2; step++) {
            const long start = now;

            for (size_t i = 0; i < calls_[rank].size(); i++) {
                write_call(calls_[rank][i], now + (long)i, out);
                if (i + 1 < calls_[rank].size() && calls_[rank][i + 1].joins_previous)
                    continue;
                launch++;
                out << R"(,{"name": "cuLaunchKernel", "tid": 1, "dur": 0.1, "ts": )" << now + i
                    << R"(.7, "args": {"correlation": )" << launch << "}}"
                    << R"(,{"cat": "kernel", "name": "ncclDevKernel", "dur": 1000, "ts": )"
                    << now + 1000 << R"(, "args": {"correlation": )" << launch << "}}";
                now += 2000;
            }
            out << R"(,{"name": "ProfilerStep#1", "ts": )" << start << R"(, "dur": )" << now - start
                << "}";
        }
        return out.str() + "]}";
    }

    // With a call a millisecond, and each communicator's records together.
    std::string inspector(int rank, bool is_verbose = true) const
    {
        std::map<size_t, std::string> records;
        long now = 1700000000000000;
        std::string all;

        for (int i = 0; i < 4; i++) {
            for (const Call &call : calls_[rank]) {
                const std::string kind = call.name == "AllReduce" ? "coll" : "p2p";

                now += 1000;
                records[call.id] +=
                    R"({"header":{"id":"0x)" + text(500 + call.id) + R"(","rank":)" +
                    text(place_of(rank, call.id)) + R"(,"n_ranks":)" +
                    text(communicators_[call.id].size()) + R"(,"nnodes":)" +
                    text(communicators_[call.id].size() / neighbours(rank, call.id)) +
                    R"(},"metadata":{"inspector_output_format_version":"v4.0","hostname":"n)" +
                    text(rank / gpus_) + R"(","dump_timestamp_us":1800000000000000,"pid":)" +
                    text(100 + rank) + "},\"" + kind + "_perf\":{\"" + kind + "\":\"" + call.name +
                    "\",\"" + kind + "_msg_size_bytes\":" + text(call.bytes) + ",\"" + kind +
                    "_exec_time_us\":500,\"p2p_peer\":" + text(call.peer) +
                    (is_verbose
                         ? ",\"event_trace_ts\":{\"" + kind + "_start_ts\":" + text(now) + "}"
                         : "") +
                    "}}\n";
            }
        }
        for (const auto &[id, lines] : records)
            all += lines;
        return all;
    }

    int ranks() const
    {
        return (int)calls_.size();
    }

    HostBytes sent; // in one iteration
    bool logs_world = true;

private:
    struct Call {
        std::string name;
        size_t id;
        long bytes;
        int peer = 0;
        bool joins_previous = false;
    };

    template <typename Number> static std::string text(Number number)
    {
        return std::to_string(number);
    }

    static std::string repeated(const std::string &piece, int times)
    {
        return times > 0 ? piece + repeated(piece, times - 1) : "";
    }

    void write_call(const Call &call, long at, std::ostream &out) const
    {
        const Ranks &ranks = communicators_[call.id];

        out << R"(,{"name": "record_param_comms", "tid": 1, "dur": 0.5, "ts": )" << at
            << R"(, "args": {"Collective name": ")" << call.name
            << R"(", "dtype": "Byte", "In msg nelems": )" << call.bytes << R"(, "Group size": )"
            << ranks.size() << R"(, "Process Group Name": ")" << call.id << R"(", ")"
            << (call.name == "Send" ? "Dst" : "Src") << R"( Rank": )" << ranks[call.peer]
            << R"(, "Process Group Ranks": "[)";
        for (const int rank : ranks)
            out << (rank == ranks[0] ? "" : ", ") << rank;
        out << "]\"}}";
    }

    int place_of(int rank, size_t id) const
    {
        const Ranks &ranks = communicators_[id];
        const auto found = std::find(ranks.begin(), ranks.end(), rank);

        return found == ranks.end() ? -1 : (int)(found - ranks.begin());
    }

    size_t neighbours(int rank, size_t id) const
    {
        return std::count_if(communicators_[id].begin(), communicators_[id].end(),
                             [&](int other) { return other / gpus_ == rank / gpus_; });
    }

    void count(int from, int to, double bytes)
    {
        if (from / gpus_ != to / gpus_)
            sent[{from / gpus_, to / gpus_}] += bytes;
    }

    int gpus_;
    std::vector<Ranks> communicators_;
    std::vector<std::vector<Call>> calls_;
};

inline Files files_of(const MadeUpJob &job, const std::function<std::string(int)> &write)
{
    Files files;

    for (int rank = 0; rank < job.ranks(); rank++)
        files["rank" + std::to_string(rank)] = write(rank);
    return files;
}

// What an iteration of the scenario's first job sends, by the places of its hosts.
inline HostBytes sent_by(const LoadedScenario &loaded)
{
    HostBytes sent;

    EXPECT_EQ(loaded.error, "");
    if (!loaded.error.empty())
        return sent;

    const scenario_job &job = loaded.scenario.jobs[0];
    const auto place = [&](uint32_t host) {
        return (int)(std::find(job.hosts, job.hosts + job.host_count, host) - job.hosts);
    };

    for (const step *next = job.steps; next < job.steps + job.step_count; next++) {
        if (next->type != STEP_COLLECTIVE)
            continue;

        const traffic &own = job.traffic[next->traffic];

        for (const connection *each = own.flows; each < own.flows + own.flow_count; each++)
            sent[{place(each->from), place(each->to)}] += each->share * (double)next->bytes;
    }
    return sent;
}

inline void expect_sent(const LoadedScenario &loaded, const HostBytes &expected)
{
    HostBytes sent = sent_by(loaded);

    EXPECT_EQ(sent.size(), expected.size());
    for (const auto &[hosts, bytes] : expected)
        EXPECT_NEAR(sent[hosts], bytes, bytes * 1e-4) << hosts.first << " to " << hosts.second;
}

// A scheduler and its agents on an injected clock, joined by encoded messages and no sockets.
#pragma once

#include "tests/support/sender.h"

#include <deque>
#include <list>
#include <map>
#include <msgpack.h>

extern "C" {
#include "agent/host.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "model/topology/topology.h"
#include "scheduler/scheduler.h"
}

class Site : public testing::Test
{
protected:
    static constexpr uint64_t kBytes = 10000000; // 80 ms on the senders' NICs

    struct Agent {
        struct host *host;
        std::map<Sender *, struct process *> processes;
        bool is_frozen = false;
        bool loses_reports = false;
        std::deque<std::string> inbox;
        size_t report_count = 0;
    };

    Site()
    {
        // These tests give a job one collective, which is too little for any link to be confirmed.
        believing_ = *policy_find("tactus", &error);
        believing_.is_checked = false;
        options.engine = {&believing_, ENGINE_AIM_SLOWDOWN, 200 * MICROSECOND_NS};
    }

    ~Site() override
    {
        while (!agents.empty())
            stop_agent(agents.begin()->first);
        stop_scheduler();
        msgpack_zone_free(zone);
    }

    void start_scheduler(const std::string &fabric_yaml = "")
    {
        stop_scheduler();
        if (!fabric_yaml.empty()) {
            ASSERT_TRUE(fabric_load(&fabric, scratch.write("fabric", fabric_yaml).c_str(), &error))
                << error.text;
        }
        scheduler = scheduler_create(&options, now_ns, 1000 * SECOND_NS + now_ns, &error);
        ASSERT_TRUE(scheduler) << error.text;
    }

    void stop_scheduler()
    {
        scheduler_destroy(scheduler);
        scheduler = nullptr;
        fabric_clear(&fabric);
    }

    void stop_agent(const std::string name)
    {
        for (auto [sender, process] : agents.at(name).processes)
            host_detach(agents.at(name).host, process, now_ns);
        host_destroy(agents.at(name).host);
        agents.erase(name);
    }

    void attach(const std::string &host, Sender &sender, const char *tenant = "1000")
    {
        if (!agents.count(host)) {
            agents[host].host = host_create(host.c_str());
            host_list_nics(agents[host].host, &listed_nics);
            host_begin_session(agents[host].host, ++last_session);
        }
        agents[host].processes[&sender] =
            host_attach(agents[host].host, sender.page, tenant, now_ns, &error);
    }

    void detach(const std::string &host, Sender &sender)
    {
        host_detach(agents[host].host, agents[host].processes.at(&sender), now_ns);
        agents[host].processes.erase(&sender);
    }

    using Job = std::vector<Sender *>;

    // A ring with one rank on each of these hosts. "" stands for one that has no plugin.
    Job start_job(const std::string &name, const std::vector<std::string> &hosts,
                  const char *tenant = "1000")
    {
        Job job;

        for (const std::string &host : hosts) {
            job.push_back(
                &senders.emplace_back(name, uint32_t(job.size()), uint32_t(hosts.size())));
            if (!host.empty())
                attach(host, *job.back(), tenant);
        }
        exchange();
        return job;
    }

    void ready(const Job &job, uint64_t bytes = kBytes)
    {
        for (size_t rank = 0; rank < job.size(); rank++)
            job[rank]->ready(bytes, uint32_t((rank + 1) % job.size()), now_ns);
        ring();
    }

    void done(const Job &job)
    {
        for (Sender *sender : job)
            sender->done(now_ns);
        ring();
    }

    void ring()
    {
        for (auto &[name, agent] : agents) {
            for (auto [sender, process] : agent.processes) {
                if (!agent.is_frozen)
                    host_look(agent.host, process, now_ns);
            }
        }
        exchange();
    }

    // Lets time pass, with these jobs sending a little so that they do not seem stalled.
    void pass(int64_t span_ns, const std::vector<Job> &sending = {})
    {
        for (const int64_t end_ns = now_ns + span_ns; now_ns < end_ns;) {
            now_ns += MILLISECOND_NS;
            for (const Job &job : sending) {
                for (Sender *sender : job)
                    sender->send(100);
            }
            exchange();
        }
    }

    void exchange()
    {
        for (int round = 0; round < 3; round++) {
            for (auto &[name, agent] : agents) {
                if (!agent.is_frozen)
                    serve(name, agent);
            }
            if (scheduler && !is_scheduler_frozen)
                serve_scheduler();
        }
    }

    // Valid until the next call on the site.
    const struct message &ask(struct request request)
    {
        scheduler_inbox.emplace_back("", encode({MESSAGE_REQUEST, {.request = request}}));
        exchange();
        return decode(answer);
    }

    const struct status &status()
    {
        return ask({.command = REQUEST_STATUS}).as.status;
    }

    const struct status_job &job_status(const std::string &name)
    {
        const struct status &all = status();

        for (size_t i = 0; i < all.job_count; i++) {
            if (all.jobs[i].name == name)
                return all.jobs[i];
        }
        throw std::runtime_error("status lacks " + name);
    }

    static std::string encode(const struct message &message)
    {
        msgpack_sbuffer buffer = {};

        EXPECT_TRUE(message_encode(&message, &buffer));
        std::string bytes(buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
        return bytes;
    }

    const struct message &decode(const std::string &bytes)
    {
        if (message_decode(bytes.data(), bytes.size(), zone, &decoded, &error) != CODEC_DECODED)
            throw std::runtime_error(error.text);
        return decoded;
    }

    Scratch scratch;
    struct error error;
    struct fabric fabric = {};
    struct scheduler_options options = {
        .fabric = &fabric, .mode = MODE_ACTIVE, .send = deliver, .context = this};
    struct scheduler *scheduler = nullptr;
    host_nics listed_nics = {}; // by the agents that start from now on
    bool is_scheduler_frozen = false;
    std::deque<std::pair<std::string, std::string>> scheduler_inbox;
    std::map<std::string, Agent> agents;
    std::map<std::string, identity> keys; // by agent, or "" for whoever asks; none where absent
    std::list<Sender> senders;
    std::string answer;               // the latest to a request
    std::vector<std::string> answers; // every reply, and every part of a timeline
    int64_t now_ns = 100 * SECOND_NS;

private:
    static bool deliver(void *context, const struct peer *peer, const struct message *message)
    {
        Site *site = static_cast<Site *>(context);
        const std::string name(peer->bytes, peer->bytes + peer->length);

        if (name.empty())
            site->answer = encode(*message);
        else if (site->agents.count(name))
            site->agents[name].inbox.push_back(encode(*message));
        if (name.empty() && (message->type == MESSAGE_TIMELINE || message->type == MESSAGE_REPLY))
            site->answers.push_back(site->answer);
        return true;
    }

    void serve(const std::string &name, Agent &agent)
    {
        struct message message = {MESSAGE_REPORT};

        for (; !agent.inbox.empty(); agent.inbox.pop_front()) {
            if (decode(agent.inbox.front()).type == MESSAGE_ORDERS)
                host_obey(agent.host, &decoded.as.orders);
        }
        if (now_ns < host_deadline_ns(agent.host))
            return;
        host_report(agent.host, &message.as.report, now_ns);
        if (scheduler && !agent.loses_reports)
            scheduler_inbox.emplace_back(name, encode(message));
        host_reported(agent.host, scheduler != nullptr);
        agent.report_count++;
    }

    void serve_scheduler()
    {
        for (; !scheduler_inbox.empty(); scheduler_inbox.pop_front()) {
            const auto &[name, bytes] = scheduler_inbox.front();
            struct peer peer = {uint8_t(name.size())};

            std::copy(name.begin(), name.end(), peer.bytes);
            peer.identity = keys[name];
            scheduler_take(scheduler, &peer, &decode(bytes), now_ns);
        }
        scheduler_settle(scheduler, now_ns);
    }

    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct message decoded;
    uint64_t last_session = 0;
    policy believing_;
};

// Two jobs on the same two hosts, both in the middle of a collective.
class Collision : public Site
{
protected:
    void SetUp() override
    {
        start_scheduler();
        first = start_job("first", {"h0", "h1"});
        second = start_job("second", {"h0", "h1"});
        ready(first);
        ready(second);
    }

    bool is_paced() const
    {
        return first[0]->rate_bps(now_ns) > 0 && second[0]->rate_bps(now_ns) > 0;
    }

    bool is_free() const
    {
        return first[0]->rate_bps(now_ns) == 0 && second[0]->rate_bps(now_ns) == 0;
    }

    Job first;
    Job second;
};

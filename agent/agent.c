#include "agent/agent.h"

#include "agent/channel_line.h"
#include "agent/listener.h"
#include "agent/nic/sampler.h"
#include "agent/paths/socket_prober.h"
#include "agent/uplink.h"
#include "common/base/random.h"
#include "common/rpc/key_lookup.h"

#include <poll.h>
#include <unistd.h>

struct agent {
    struct host *host;
    struct listener *listener;
    struct uplink *uplink;
    struct channel_line lines[UPLINK_LINES];
    struct sampler *sampler; /* or NULL */
    struct socket_prober prober;
    bool has_prober;
    int wake_fd;
    const char *sysfs_root;
    size_t nic_count; /* that the host has been told of */
    struct key key;
    const char *release_path;
    struct log *log;
    bool is_released;
    int64_t checked_ns;
};

bool agent_check_options(const struct agent_options *options, struct error *error)
{
    struct nic_list nics;

    if (options->nics && !nic_list_parse(&nics, options->nics, options->sysfs_root, error))
        return error_wrap(error, "--nics: ");
    if (!name_is_valid(options->host))
        return error_set(error, "\"%s\" cannot be a host's name", options->host);
    return endpoints_check(options->schedulers, error);
}

static bool start_sampler(struct agent *agent, const struct nic_list *nics,
                          const struct agent_options *options, struct error *error)
{
    agent->sampler = sampler_start(options->nics ? nics : &(struct nic_list){0},
                                   options->sysfs_root, options->log, error);
    return agent->sampler &&
           listener_also_watch(agent->listener, sampler_fd(agent->sampler), error);
}

static bool start_steering(struct agent *agent, struct error *error)
{
    agent->has_prober = socket_prober_open(&agent->prober, error);
    return agent->has_prober &&
           listener_also_watch(agent->listener, agent->prober.epoll_fd, error) &&
           (tracker_start(host_tracker(agent->host), &agent->prober.prober, random_seed()) ||
            error_no_memory(error));
}

static bool read_key(struct key *key, const struct agent_options *options, struct error *error)
{
    return options->is_private ? key_for_job(key, options->keys, error)
                               : key_for_agent(key, options->keys, options->host, error);
}

static void list_nics(struct agent *agent, const struct nic_list *list, bool is_given)
{
    struct host_nics nics;

    host_nics_describe(&nics, list, is_given, agent->sysfs_root);
    host_list_nics(agent->host, &nics);
    agent->nic_count = list->count;
}

static bool start_uplink(struct agent *agent, const struct agent_options *options,
                         struct error *error)
{
    struct uplink_options uplink = {.endpoints = options->schedulers,
                                    .host = agent->host,
                                    .log = options->log,
                                    .visits_standbys = !options->is_private};

    uplink.seed = random_seed();
    for (size_t i = 0; i < UPLINK_LINES; i++) {
        agent->lines[i] = channel_line_make(options->keys ? &agent->key : NULL);
        uplink.lines[i] = &agent->lines[i].line;
    }
    agent->uplink = uplink_create(&uplink, clock_now_ns(), error);
    return agent->uplink != NULL;
}

static bool start(struct agent *agent, const struct agent_options *options, struct error *error)
{
    struct nic_list nics = {0};

    if (options->keys && !read_key(&agent->key, options, error))
        return false;
    if (!options->nics)
        nic_list_discover(&nics, options->sysfs_root);
    else if (!nic_list_parse(&nics, options->nics, options->sysfs_root, error))
        return false;
    agent->release_path = options->release_path;
    agent->log = options->log;
    agent->wake_fd = options->wake_fd;
    agent->host = host_create(options->host);
    if (!agent->host)
        return error_no_memory(error);
    agent->sysfs_root = options->sysfs_root;
    list_nics(agent, &nics, options->nics != NULL);
    agent->listener = listener_create(options->socket_path, options->is_private, agent->host,
                                      options->log, error);
    if (!agent->listener || !listener_also_watch(agent->listener, options->wake_fd, error))
        return false;
    if (options->reads_nics && !start_sampler(agent, &nics, options, error))
        return false;
    if (!options->never_steers && !start_steering(agent, error))
        return false;
    return start_uplink(agent, options, error);
}

struct agent *agent_create(const struct agent_options *options, struct error *error)
{
    struct agent *agent = error_allocate(sizeof *agent, error);

    if (!agent)
        return NULL;
    if (agent_check_options(options, error) && start(agent, options, error))
        return agent;
    agent_destroy(agent);
    return NULL;
}

void agent_destroy(struct agent *agent)
{
    sampler_stop(agent->sampler);
    listener_destroy(agent->listener, clock_now_ns());
    uplink_destroy(agent->uplink);
    host_destroy(agent->host);
    if (agent->has_prober)
        socket_prober_close(&agent->prober);
    free(agent);
}

static void take_readings(struct agent *agent)
{
    const struct nic_readings *readings = agent->sampler ? sampler_take(agent->sampler) : NULL;

    if (!readings)
        return;
    /* One that was down has come up. */
    if (readings->count != agent->nic_count)
        list_nics(agent, sampler_taken_list(agent->sampler), false);
    host_take_readings(agent->host, readings);
}

/* Serves what the listener watches for us. Returns whether the agent is to return to its caller. */
static bool serve_others(struct agent *agent)
{
    uint32_t slot;
    uint64_t hop;

    take_readings(agent);
    while (agent->has_prober && socket_prober_next_answer(&agent->prober, &slot, &hop))
        tracker_take_answer(host_tracker(agent->host), slot, hop, clock_now_ns());
    return poll(&(struct pollfd){.fd = agent->wake_fd, .events = POLLIN}, 1, 0) == 1;
}

/* Whenever a gate is shut the agent is awake at every renewal, so this needs no timer. */
static void check_release(struct agent *agent, int64_t now_ns)
{
    if (now_ns - agent->checked_ns < HOST_RENEWAL_NS)
        return;

    const bool is_released = access(agent->release_path, F_OK) == 0;

    if (is_released != agent->is_released)
        log_info(agent->log,
                 is_released ? "%s is there: this host's jobs run free"
                             : "%s has gone: orders apply again",
                 agent->release_path);
    agent->is_released = is_released;
    agent->checked_ns = now_ns;
    host_release(agent->host, is_released);
}

void agent_run(struct agent *agent)
{
    for (bool is_woken = false; !is_woken;) {
        const int events = ZMQ_POLLIN | (uplink_is_blocked(agent->uplink) ? ZMQ_POLLOUT : 0);

        if (channel_wait(&agent->lines[0].channel, events, listener_fd(agent->listener),
                         uplink_deadline_ns(agent->uplink)))
            is_woken = listener_serve(agent->listener, clock_now_ns()) && serve_others(agent);
        check_release(agent, clock_now_ns());
        uplink_serve(agent->uplink, clock_now_ns());
        if (host_claim_request(agent->host) && agent->sampler)
            sampler_ask(agent->sampler);
    }
}

void agent_flush(struct agent *agent)
{
    /* A process that has only just connected needs one turn to be accepted, and one to be read. */
    listener_serve(agent->listener, clock_now_ns());
    listener_serve(agent->listener, clock_now_ns());

    struct channel *channel = &agent->lines[0].channel;
    const int64_t deadline_ns = clock_now_ns() + GATE_LEASE_NS / 2;

    while (!channel_can_send(channel) && clock_now_ns() < deadline_ns)
        channel_wait(channel, ZMQ_POLLOUT, -1, deadline_ns);

    const int64_t stamp_ns = clock_now_ns();

    uplink_report_now(agent->uplink, stamp_ns);
    while (uplink_answered_ns(agent->uplink) < stamp_ns && clock_now_ns() < deadline_ns) {
        channel_wait(channel, ZMQ_POLLIN, -1, deadline_ns);
        uplink_serve(agent->uplink, clock_now_ns());
    }
}

void agent_disown(const struct agent *agent)
{
    listener_disown(agent->listener);
}

#include "tests/support/training/cluster.h"

#include "agent/host.h"
#include "common/base/text.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "model/topology/clos.h"
#include "tests/support/training/state.h"

#define MAX_HOURS_APART 12

/* The peer that asks. The others are agents, by their hosts' numbers. */
#define ASKER UINT32_MAX

struct model_process {
    struct model_rank *rank;
    uint32_t host;
    struct process *process; /* while its agent has it */
    bool is_seen;
};

struct model_agent {
    struct host *host;
    struct peer peer;
    enum model_agent_state state;
    int64_t due_ns;
    int64_t heard_ns;
    uint64_t reports;
    uint32_t port_count;
    uint64_t down_ports;
    int64_t read_ns;
};

struct placed_job {
    struct model_job *job;
    uint32_t first_host;
};

/* Encoded messages, each after one of these. */
struct envelope {
    uint32_t host;
    uint32_t bytes;
};

struct model_cluster {
    struct model_cluster_options options;
    struct random random;
    int64_t now_ns;
    struct model_totals totals;
    struct fabric fabric;
    struct scheduler *scheduler;
    struct model_agent *agents;
    int64_t *offsets_ns;
    struct placed_job *jobs;
    size_t job_count;
    size_t job_capacity;
    struct model_process *processes;
    size_t process_count;
    size_t process_capacity;

    msgpack_sbuffer encoded;
    msgpack_sbuffer reports;
    msgpack_sbuffer orders;
    msgpack_zone *zone;
    msgpack_zone *answer_zone;
    struct message answer;
    bool has_answer;
};

/* An agent asks whether a process is stopped by its pid alone. */
static const struct model_cluster *running_cluster;

static void require(bool is_sound, const struct error *error)
{
    if (is_sound)
        return;
    fprintf(stderr, "the modelled cluster has failed: %s\n", error->text);
    exit(EXIT_FAILURE);
}

static struct peer peer_of(uint32_t host)
{
    struct peer peer = {.length = sizeof host};

    memcpy(peer.bytes, &host, sizeof host);
    return peer;
}

static void post(struct model_cluster *cluster, msgpack_sbuffer *queue, uint32_t host,
                 const struct message *message)
{
    const msgpack_sbuffer *encoded = &cluster->encoded;

    if (!message_encode(message, &cluster->encoded) ||
        msgpack_sbuffer_write(queue, (char *)&(struct envelope){host, (uint32_t)encoded->size},
                              sizeof(struct envelope)) != 0 ||
        msgpack_sbuffer_write(queue, encoded->data, encoded->size) != 0)
        model_check(NULL);
}

static void drain(struct model_cluster *cluster, msgpack_sbuffer *queue,
                  void (*take)(struct model_cluster *, uint32_t, const struct message *))
{
    struct envelope envelope;
    struct message message;
    struct error error;

    for (size_t place = 0; place < queue->size; place += envelope.bytes) {
        memcpy(&envelope, queue->data + place, sizeof envelope);
        place += sizeof envelope;
        require(message_decode(queue->data + place, envelope.bytes, cluster->zone, &message,
                               &error) == CODEC_DECODED,
                &error);
        take(cluster, envelope.host, &message);
    }
    msgpack_sbuffer_clear(queue);
}

static void take_report(struct model_cluster *cluster, uint32_t host, const struct message *message)
{
    scheduler_take(cluster->scheduler, &cluster->agents[host].peer, message, cluster->now_ns);
}

static void take_orders(struct model_cluster *cluster, uint32_t host, const struct message *message)
{
    struct model_agent *agent = &cluster->agents[host];

    if (agent->state == MODEL_AGENT_SILENT || message->type != MESSAGE_ORDERS ||
        !host_obey(agent->host, &message->as.orders))
        return;
    agent->heard_ns = cluster->now_ns;
    agent->due_ns = 0;
}

static bool deliver(void *context, const struct peer *peer, const struct message *message)
{
    struct model_cluster *cluster = context;
    struct error error;
    uint32_t host;

    memcpy(&host, peer->bytes, sizeof host);
    if (host == ASKER) {
        require(message_copy(message, cluster->answer_zone, &cluster->answer, &error), &error);
        cluster->has_answer = true;
        return true;
    }
    cluster->totals.orders++;
    if (cluster->options.skips_encoding)
        take_orders(cluster, host, message);
    else
        post(cluster, &cluster->orders, host, message);
    return true;
}

static void start_scheduler(struct model_cluster *cluster)
{
    const struct model_cluster_options *own = &cluster->options;
    struct error error;
    const struct scheduler_options options = {.fabric = &cluster->fabric,
                                              .engine = {.policy = policy_find("tactus", &error),
                                                         .control_delay_ns = 200 * MICROSECOND_NS},
                                              .mode = own->mode != MODE_UNSET ? own->mode
                                                                              : MODE_OBSERVE,
                                              .log = own->log,
                                              .send = deliver,
                                              .context = cluster};

    if (own->hosts_per_leaf > 0)
        require(clos_build(&cluster->fabric,
                           &(struct clos){.pods = 1,
                                          .leaves = own->hosts / own->hosts_per_leaf,
                                          .spines = 1,
                                          .hosts_per_leaf = own->hosts_per_leaf,
                                          .nics = 1,
                                          .rails = 1,
                                          .uplinks = 1,
                                          .host_link_bps = MODEL_NIC_BPS,
                                          .spine_link_bps = MODEL_NIC_BPS},
                           &error),
                &error);
    cluster->scheduler = scheduler_create(&options, cluster->now_ns, cluster->now_ns, &error);
    require(cluster->scheduler, &error);
}

/* Agents come at different times, so that their heartbeats are out of step. */
static void begin_session(struct model_cluster *cluster, struct model_agent *agent)
{
    host_begin_session(agent->host, random_next(&cluster->random));
    agent->due_ns =
        cluster->now_ns + model_scale(HOST_HEARTBEAT_NS, random_uniform(&cluster->random));
}

static void start_agent(struct model_cluster *cluster, uint32_t host)
{
    cluster->agents[host].host = model_check(host_create(text_format("h%u", host).text));
    begin_session(cluster, &cluster->agents[host]);
}

struct model_cluster *model_cluster_create(const struct model_cluster_options *options)
{
    struct model_cluster *cluster = model_check(calloc(1, sizeof *cluster));

    *cluster = (struct model_cluster){
        .options = *options,
        .random = {options->seed},
        .now_ns = 100 * SECOND_NS,
        .agents = model_check(array_create(options->hosts, sizeof *cluster->agents)),
        .offsets_ns = model_check(array_create(options->hosts, sizeof *cluster->offsets_ns)),
        .zone = model_check(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)),
        .answer_zone = model_check(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE))};
    start_scheduler(cluster);
    for (uint32_t host = 0; host < options->hosts; host++) {
        cluster->offsets_ns[host] =
            model_scale(3600 * SECOND_NS, MAX_HOURS_APART * random_uniform(&cluster->random));
        cluster->agents[host].peer = peer_of(host);
        start_agent(cluster, host);
    }
    return cluster;
}

static int64_t host_now_ns(const struct model_cluster *cluster, uint32_t host)
{
    return cluster->now_ns + cluster->offsets_ns[host];
}

static void detach(const struct model_cluster *cluster, struct model_process *own)
{
    host_detach(cluster->agents[own->host].host, own->process, host_now_ns(cluster, own->host));
    own->process = NULL;
}

static void stop_agent(struct model_cluster *cluster, uint32_t host)
{
    for (size_t i = 0; i < cluster->process_count; i++) {
        if (cluster->processes[i].host == host && cluster->processes[i].process)
            detach(cluster, &cluster->processes[i]);
    }
    host_destroy(cluster->agents[host].host);
}

void model_cluster_destroy(struct model_cluster *cluster)
{
    for (uint32_t host = 0; host < cluster->options.hosts; host++)
        stop_agent(cluster, host);
    for (size_t i = 0; i < cluster->job_count; i++)
        model_job_destroy(cluster->jobs[i].job);
    scheduler_destroy(cluster->scheduler);
    fabric_clear(&cluster->fabric);
    msgpack_sbuffer_destroy(&cluster->encoded);
    msgpack_sbuffer_destroy(&cluster->reports);
    msgpack_sbuffer_destroy(&cluster->orders);
    msgpack_zone_free(cluster->zone);
    msgpack_zone_free(cluster->answer_zone);
    free(cluster->agents);
    free(cluster->offsets_ns);
    free(cluster->jobs);
    free(cluster->processes);
    free(cluster);
}

struct model_job *model_cluster_start(struct model_cluster *cluster, const struct model_spec *spec,
                                      uint32_t first_host)
{
    struct model_job *job =
        model_job_create(spec, cluster->offsets_ns + first_host, cluster->now_ns);

    if (!ARRAY_APPEND(cluster->jobs, cluster->job_capacity, cluster->job_count,
                      (struct placed_job){job, first_host}) ||
        !ARRAY_RESERVE(cluster->processes, cluster->process_capacity,
                       cluster->process_count + job->rank_count))
        model_check(NULL);
    for (struct model_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        const uint32_t host = first_host + rank->host;

        cluster->processes[cluster->process_count++] = (struct model_process){
            rank, host, NULL, cluster->agents[host].state != MODEL_AGENT_SEES_NO_PLUGIN};
    }
    return job;
}

static bool is_stopped(uint32_t pid)
{
    return running_cluster->processes[pid - MODEL_FIRST_PID].rank->fault == MODEL_STOPPED;
}

static void attach(const struct model_cluster *cluster, struct model_process *own)
{
    const char *tenant = own->rank->job->spec.tenant;
    struct error error;

    own->process = host_attach(cluster->agents[own->host].host, own->rank->page,
                               tenant ? tenant : "1000", host_now_ns(cluster, own->host), &error);
    require(own->process, &error);
    own->process->workers.pid = MODEL_FIRST_PID + (uint32_t)(own - cluster->processes);
    own->process->workers.is_stopped = is_stopped;
}

/* Returns whether the process has called on its agent. */
static bool attend(const struct model_cluster *cluster, struct model_process *own)
{
    struct model_rank *rank = own->rank;

    if (!own->is_seen || rank->life == LIFE_UNBORN || (rank->life == LIFE_ENDED && !own->process))
        return false;
    if (!own->process) {
        attach(cluster, own);
    } else if (rank->life == LIFE_ENDED) {
        model_job_write_chunks(rank->job, rank->host);
        own->process->has_ended = true;
        detach(cluster, own);
    } else if (rank->has_rung) {
        rank->has_rung = false;
        host_look(cluster->agents[own->host].host, own->process, host_now_ns(cluster, own->host));
    } else {
        return false;
    }
    return true;
}

static void write_chunks(const struct model_cluster *cluster, uint32_t host)
{
    for (const struct placed_job *placed = cluster->jobs;
         placed < cluster->jobs + cluster->job_count; placed++) {
        if (host - placed->first_host < placed->job->spec.hosts)
            model_job_write_chunks(placed->job, host - placed->first_host);
    }
}

static void report(struct model_cluster *cluster, uint32_t host)
{
    struct model_agent *agent = &cluster->agents[host];
    struct message message;

    write_chunks(cluster, host);
    message.type = MESSAGE_REPORT;
    host_report(agent->host, &message.as.report, host_now_ns(cluster, host));
    message.as.report.wants_answer =
        host_wants_answer(agent->host, cluster->now_ns - agent->heard_ns);
    if (cluster->options.skips_encoding)
        take_report(cluster, host, &message);
    else
        post(cluster, &cluster->reports, host, &message);
    host_reported(agent->host, true);
    cluster->totals.reports++;
    agent->reports++;
}

/* They have a state and a speed, and no counters. */
static void read_ports(const struct model_cluster *cluster, uint32_t host)
{
    struct model_agent *agent = &cluster->agents[host];
    struct nic_readings readings = {.count = agent->port_count};

    for (uint32_t i = 0; i < agent->port_count; i++)
        readings.nics[i] =
            (struct port_reading){.time_ns = host_now_ns(cluster, host),
                                  .speed_bps = MODEL_NIC_BPS,
                                  .state = agent->down_ports >> i & 1 ? LINK_DOWN : LINK_UP};
    host_take_readings(agent->host, &readings);
    agent->read_ns = cluster->now_ns;
    agent->due_ns = 0;
}

static void serve_agents(struct model_cluster *cluster)
{
    for (struct model_process *own = cluster->processes;
         own < cluster->processes + cluster->process_count; own++) {
        struct model_agent *agent = &cluster->agents[own->host];

        /* An agent that has yet to report keeps its place. */
        if (agent->state != MODEL_AGENT_SILENT && attend(cluster, own) && agent->heard_ns > 0)
            agent->due_ns = 0;
    }
    for (uint32_t host = 0; host < cluster->options.hosts; host++) {
        struct model_agent *agent = &cluster->agents[host];

        if (agent->port_count > 0 && cluster->now_ns - agent->read_ns >= BATCHER_PERIOD_NS)
            read_ports(cluster, host);
        if (agent->state == MODEL_AGENT_SILENT || cluster->now_ns < agent->due_ns)
            continue;
        if (host_deadline_ns(agent->host) <= host_now_ns(cluster, host))
            report(cluster, host);
        agent->due_ns = host_deadline_ns(agent->host) - cluster->offsets_ns[host];
    }
}

static int64_t read_cpu_ns(const struct model_cluster *cluster)
{
    struct timespec time = {0};

    if (cluster->options.counts_cpu)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

/* Returns the processor time that it took. */
static int64_t serve_scheduler(struct model_cluster *cluster)
{
    const int64_t before_ns = read_cpu_ns(cluster);

    cluster->totals.report_bytes += cluster->reports.size;
    drain(cluster, &cluster->reports, take_report);
    scheduler_settle(cluster->scheduler, cluster->now_ns);
    return read_cpu_ns(cluster) - before_ns;
}

static void tick(struct model_cluster *cluster)
{
    for (size_t i = 0; i < cluster->job_count; i++)
        model_job_advance(cluster->jobs[i].job, cluster->now_ns);
    serve_agents(cluster);

    const int64_t cpu_ns = serve_scheduler(cluster);

    drain(cluster, &cluster->orders, take_orders);
    cluster->now_ns += cluster->options.tick_ns + cpu_ns;
    cluster->totals.elapsed_ns += cluster->options.tick_ns + cpu_ns;
    cluster->totals.cpu_ns += cpu_ns;
}

void model_cluster_run(struct model_cluster *cluster, int64_t span_ns)
{
    const int64_t end_ns = cluster->now_ns + span_ns;

    running_cluster = cluster;
    do
        tick(cluster);
    while (cluster->now_ns < end_ns);
}

struct model_totals model_cluster_totals(const struct model_cluster *cluster)
{
    return cluster->totals;
}

uint64_t model_cluster_reports(const struct model_cluster *cluster, uint32_t host)
{
    return cluster->agents[host].reports;
}

const struct message *model_cluster_ask(struct model_cluster *cluster, const struct identity *key,
                                        const struct request *request)
{
    struct peer peer = peer_of(ASKER);
    struct message message;
    struct error error;

    peer.identity = key ? *key : (struct identity){.role = ROLE_OPERATOR};
    cluster->has_answer = false;
    require(message_copy(&(struct message){MESSAGE_REQUEST, .as.request = *request}, cluster->zone,
                         &message, &error),
            &error);
    scheduler_take(cluster->scheduler, &peer, &message, cluster->now_ns);
    while (!cluster->has_answer)
        model_cluster_run(cluster, 0);
    return &cluster->answer;
}

void model_cluster_set_agent(struct model_cluster *cluster, uint32_t host,
                             enum model_agent_state state)
{
    cluster->agents[host].state = state;
}

void model_cluster_set_ports(struct model_cluster *cluster, uint32_t host, uint32_t count,
                             uint64_t down)
{
    struct model_agent *agent = &cluster->agents[host];
    struct host_nics nics = {.count = count};

    for (uint32_t i = 0; i < count; i++) {
        snprintf(nics.items[i].name.text, sizeof nics.items[i].name.text, "mlx5_%u", i);
        nics.items[i].nic.port = 1;
    }
    if (count != agent->port_count)
        host_list_nics(agent->host, &nics);
    agent->port_count = count;
    agent->down_ports = down;
}

void model_cluster_give_key(struct model_cluster *cluster, uint32_t host,
                            const struct identity *key)
{
    cluster->agents[host].peer.identity = *key;
}

void model_cluster_restart_agent(struct model_cluster *cluster, uint32_t host)
{
    stop_agent(cluster, host);
    start_agent(cluster, host);
}

void model_cluster_restart_scheduler(struct model_cluster *cluster)
{
    scheduler_destroy(cluster->scheduler);
    fabric_clear(&cluster->fabric);
    start_scheduler(cluster);
    for (uint32_t host = 0; host < cluster->options.hosts; host++)
        begin_session(cluster, &cluster->agents[host]);
}

/*
 * Synthetic agents, each on a connection of its own, that report as fast as they are answered.
 * The same sockets and the same reports meet an echo and a scheduler in turn.
 */
#include "tests/bench/control/bench.h"

#define HOSTS_PER_LEAF 16
#define HOSTS_PER_JOB 8
#define COLLECTIVE_BYTES 1000000000
#define RING_SHARE (2.0 * (HOSTS_PER_JOB - 1) / HOSTS_PER_JOB)

#define TRIES 3
#define TURN_NS (1500 * MILLISECOND_NS)
#define PATIENCE_MS 20000

/* Reports that a job's reporter sends for each one that asks for an answer. */
#define REPORTER_BURST 16

struct synthetic {
    void *socket;
    char host[16];
    char job[16];
    uint32_t rank;
    uint64_t serial;
    uint64_t step; /* odd while a collective runs */
    int64_t stamp_ns;
};

struct crowd {
    struct synthetic *agents;
    unsigned count;
    enum placement placement;
    msgpack_sbuffer buffer;
    msgpack_zone *zone;
};

static unsigned host_of(const struct crowd *crowd, unsigned job, unsigned rank)
{
    const unsigned half = HOSTS_PER_JOB / 2;
    const unsigned jobs_in_pair = HOSTS_PER_LEAF / half;
    const unsigned job_count = crowd->count / HOSTS_PER_JOB;

    if (crowd->placement == PLACEMENT_PAIRED)
        return (job / jobs_in_pair * 2 + rank / half) * HOSTS_PER_LEAF + job % jobs_in_pair * half +
               rank % half;
    /* Each rank is turned by another amount, so that no two leaves hold the same jobs. */
    if (crowd->placement == PLACEMENT_SCATTERED)
        return rank * job_count + (job * (2 * rank + 1) + rank) % job_count;
    return job * HOSTS_PER_JOB + rank;
}

static void send_report(struct crowd *crowd, struct synthetic *agent, bool wants_answer)
{
    const bool is_ready = ++agent->step % 2;
    const uint64_t count = (agent->step + 1) / 2;
    const bool is_snapshot = agent->serial == 0;
    const struct report_rank rank = {agent->rank, 1};
    const struct report_nic nic = {.name = "mlx5_0"};
    const struct report_send send = {.peer = (agent->rank + 1) % HOSTS_PER_JOB,
                                     .share = RING_SHARE};
    const struct report_member member = {.member = 1,
                                         .job = agent->job,
                                         .tenant = "1000",
                                         .size = HOSTS_PER_JOB,
                                         .goodput = 1,
                                         .ranks = &rank,
                                         .rank_count = 1,
                                         .nics = &nic,
                                         .nic_count = 1};
    const struct report_pattern pattern = {.member = 1, .sends = &send, .send_count = 1};
    const struct report_event event = {.member = 1,
                                       .state = is_ready ? REPORT_RUNNING : REPORT_DONE,
                                       .id = count,
                                       .bytes = COLLECTIVE_BYTES};
    const struct report_totals totals = {.member = 1,
                                         .collectives = count,
                                         .collective_bytes = count * COLLECTIVE_BYTES,
                                         .sent_bytes = count * COLLECTIVE_BYTES};
    const struct report report = {
        .session = (uint64_t)(agent - crowd->agents) + 1,
        .serial = ++agent->serial,
        .is_snapshot = is_snapshot,
        .wants_answer = wants_answer,
        .host = agent->host,
        .stamp_ns = clock_now_ns(),
        .heartbeat_ns = 2 * SECOND_NS,
        .members = &member,
        .member_count = is_snapshot,
        .patterns = &pattern,
        .pattern_count = is_snapshot,
        .events = &event,
        .event_count = 1,
        .totals = &totals,
        .totals_count = 1,
    };

    agent->stamp_ns = report.stamp_ns;
    if (!message_encode(&(struct message){MESSAGE_REPORT, .as.report = report}, &crowd->buffer) ||
        zmq_send(agent->socket, crowd->buffer.data, crowd->buffer.size, 0) < 0)
        die("cannot send a report");
}

/* Reads on until the latest report's stamp comes back, and counts the orders that hold a rate. */
static uint64_t await_answer(struct crowd *crowd, const struct synthetic *agent)
{
    uint64_t paced_count = 0;

    for (int64_t stamp_ns = 0; stamp_ns != agent->stamp_ns;) {
        char bytes[1024];
        struct message message;
        struct error error;
        const int length = zmq_recv(agent->socket, bytes, sizeof bytes, 0);

        if (length < 0 || length > (int)sizeof bytes ||
            message_decode(bytes, (size_t)length, crowd->zone, &message, &error) != CODEC_DECODED)
            die("no answer, or a bad one");

        const struct orders *orders = &message.as.orders;

        stamp_ns = message.type == MESSAGE_ORDERS ? orders->stamp_ns : message.as.report.stamp_ns;
        paced_count += message.type == MESSAGE_ORDERS && orders->order_count > 0 &&
                       orders->orders[0].rate_bps > 0;
    }
    return paced_count;
}

struct totals {
    double reports;
    double paced_orders;
};

static void run_round(struct crowd *crowd, bool only_reporters, struct totals *totals)
{
    const unsigned stride = only_reporters ? HOSTS_PER_JOB : 1;
    const unsigned burst = only_reporters ? REPORTER_BURST : 1;

    for (unsigned report = 1; report <= burst; report++) {
        for (unsigned i = 0; i < crowd->count; i += stride, totals->reports++)
            send_report(crowd, &crowd->agents[i], report == burst);
    }
    for (unsigned i = 0; i < crowd->count; i += stride)
        totals->paced_orders += (double)await_answer(crowd, &crowd->agents[i]);
}

struct result {
    double reports_per_s;
    double cpu_s; /* for each report */
    double memory_bytes;
    double paced_orders; /* likewise */
};

static struct result run_once(struct crowd *crowd, const char *endpoint, bool is_echo)
{
    struct program server =
        start_server(endpoint, is_echo ? 0 : crowd->count / HOSTS_PER_LEAF, HOSTS_PER_LEAF);
    struct totals totals = {0};

    /* Half of the jobs are sending at any time. */
    for (unsigned i = 0; i < crowd->count; i++) {
        crowd->agents[i].serial = 0;
        crowd->agents[i].step = i / HOSTS_PER_JOB % 2;
    }
    for (int round = 0; round < 4; round++)
        run_round(crowd, false, &totals);
    totals = (struct totals){0};

    const double cpu_before_s = cpu_seconds(server.pid);
    const int64_t start_ns = clock_now_ns();

    while (clock_now_ns() - start_ns < TURN_NS)
        run_round(crowd, crowd->placement == PLACEMENT_PACKED, &totals);

    const struct result result = {totals.reports / clock_seconds(clock_now_ns() - start_ns),
                                  (cpu_seconds(server.pid) - cpu_before_s) / totals.reports,
                                  peak_memory_bytes(server.pid),
                                  totals.paced_orders / totals.reports};

    stop_server(&server);
    /* A report sent before its socket has noticed would be lost with the old connection. */
    for (unsigned i = 0; i < crowd->count; i++) {
        const struct channel channel = {.socket = crowd->agents[i].socket};
        char stale[1];

        while (zmq_recv(channel.socket, stale, sizeof stale, ZMQ_DONTWAIT) >= 0 ||
               channel_can_send(&channel))
            continue;
    }
    return result;
}

static void connect_all(struct crowd *crowd, void *context, const char *endpoint)
{
    const int yes = 1;
    const int no = 0;
    const int patience_ms = PATIENCE_MS;

    for (unsigned i = 0; i < crowd->count; i++) {
        struct synthetic *agent = &crowd->agents[i];

        agent->rank = i % HOSTS_PER_JOB;
        snprintf(agent->job, sizeof agent->job, "job-%u", i / HOSTS_PER_JOB);
        snprintf(agent->host, sizeof agent->host, "h%u",
                 host_of(crowd, i / HOSTS_PER_JOB, agent->rank));
        agent->socket = zmq_socket(context, ZMQ_DEALER);
        if (!agent->socket)
            die("cannot open so many sockets; raise `ulimit -Hn`");
        zmq_setsockopt(agent->socket, ZMQ_IMMEDIATE, &yes, sizeof yes);
        zmq_setsockopt(agent->socket, ZMQ_LINGER, &no, sizeof no);
        zmq_setsockopt(agent->socket, ZMQ_SNDTIMEO, &patience_ms, sizeof patience_ms);
        zmq_setsockopt(agent->socket, ZMQ_RCVTIMEO, &patience_ms, sizeof patience_ms);
        zmq_connect(agent->socket, endpoint);
    }
}

static void write_result(struct json *json, const char *key, const struct result *result)
{
    json_open_object(json, key);
    json_number(json, "reports_per_s", result->reports_per_s);
    json_number(json, "cpu_s", result->cpu_s);
    json_number(json, "memory_bytes", result->memory_bytes);
    json_number(json, "paced_orders", result->paced_orders);
    json_close_object(json);
}

void measure_crowd(unsigned host_count, enum placement placement, const char *key,
                   struct json *json)
{
    struct crowd crowd = {.agents = calloc(host_count, sizeof *crowd.agents),
                          .count = host_count,
                          .placement = placement,
                          .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};
    const struct endpoint endpoint = free_endpoint();
    void *context = zmq_ctx_new();

    if (!crowd.agents || !crowd.zone || zmq_ctx_set(context, ZMQ_MAX_SOCKETS, (int)host_count) != 0)
        die("out of memory");
    fprintf(stderr, "%u hosts, %s...\n", host_count, key);
    connect_all(&crowd, context, endpoint.text);
    json_open_array(json, key);
    for (int i = 0; i < TRIES; i++) {
        const struct result echo = run_once(&crowd, endpoint.text, true);
        const struct result scheduler = run_once(&crowd, endpoint.text, false);

        json_open_object(json, NULL);
        write_result(json, "echo", &echo);
        write_result(json, "scheduler", &scheduler);
        json_close_object(json);
    }
    json_close_array(json);
    for (unsigned i = 0; i < host_count; i++)
        zmq_close(crowd.agents[i].socket);
    zmq_ctx_term(context);
    msgpack_sbuffer_destroy(&crowd.buffer);
    msgpack_zone_free(crowd.zone);
    free(crowd.agents);
}

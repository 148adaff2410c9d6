/*
 * A thousand agents and a scheduler, without their sockets: the real reports, orders and queries,
 * encoded and decoded, on a simulated clock. Prints "name value" lines for scripts/bench/telemetry.
 */
#include "agent/host.h"
#include "common/base/random.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "model/topology/clos.h"
#include "scheduler/scheduler.h"

#include <unistd.h>

#define LEAVES 40
#define AGENTS (LEAVES * 25)
#define NICS 4
#define SPEED_BPS 400e9

#define STEP_NS (5 * MILLISECOND_NS)
#define WARM_UP_NS (10 * SECOND_NS)
#define MEASURED_NS (120 * SECOND_NS)
#define QUERY_PERIOD_NS (10 * SECOND_NS)
#define ASKER AGENTS

/*
 * Of every hundred hosts, so many change their load every few seconds, or several times a second.
 */
#define SHIFTING 7
#define BURSTING 3
#define NOISE 0.03

struct agent {
    struct host *host;
    struct page *page;
    struct process *process;
    int64_t clock_offset_ns;
    int64_t heard_ns;
    double load;
    int64_t change_ns;
    struct port_reading reading; /* its NICs are alike */
    int64_t read_ns;
    int64_t delivered_ns; /* when the last reading that the scheduler has was taken */
};

static struct {
    struct agent agents[AGENTS];
    struct fabric fabric;
    struct scheduler *scheduler;
    struct random random;
    msgpack_sbuffer buffer;
    msgpack_zone *zones[2];
    int64_t now_ns;
    int64_t asked_ns;
    int64_t max_age_ns;
    uint64_t messages;
    uint64_t answers;
    uint64_t figures;
    uint64_t too_old;
    uint64_t withheld;
} world;

static void check(bool is_sound, const struct error *error)
{
    if (is_sound)
        return;
    fprintf(stderr, "telemetry_bench: %s\n", error ? error->text : "out of memory");
    exit(EXIT_FAILURE);
}

static struct message carry(const struct message *message, msgpack_zone *zone)
{
    struct message decoded;
    struct error error;

    check(message_encode(message, &world.buffer), NULL);
    check(message_decode(world.buffer.data, world.buffer.size, zone, &decoded, &error) ==
              CODEC_DECODED,
          &error);
    return decoded;
}

static void send_up(uint32_t number, const struct message *message)
{
    const struct message decoded = carry(message, world.zones[0]);
    struct peer peer = {.length = sizeof number};

    memcpy(peer.bytes, &number, sizeof number);
    scheduler_take(world.scheduler, &peer, &decoded, world.now_ns);
}

/* Ages are judged by when the readings were really taken, as well as by what the answer says. */
static void judge(const struct status *status)
{
    world.answers++;
    for (uint32_t number = 0; number < AGENTS; number++) {
        const int64_t age_ns = world.asked_ns - world.agents[number].delivered_ns;

        for (size_t i = 0; i < (size_t)2 * NICS; i++) {
            const struct status_link *link =
                &status->links[world.fabric.nodes[number].links[i / 2] ^ i % 2];

            world.figures += link->has_load;
            world.withheld += !link->has_load;
            world.too_old += link->has_load && (age_ns > world.max_age_ns ||
                                                link->age_s > clock_seconds(world.max_age_ns));
        }
    }
}

static bool send_down(void *context, const struct peer *peer, const struct message *message)
{
    const struct message decoded = carry(message, world.zones[1]);
    uint32_t number;

    (void)context;
    memcpy(&number, peer->bytes, sizeof number);
    if (number == ASKER) {
        judge(&decoded.as.status);
        return true;
    }
    world.messages++;
    if (host_obey(world.agents[number].host, &decoded.as.orders))
        world.agents[number].heard_ns = world.now_ns;
    return true;
}

static int64_t about_ns(int64_t mean_ns)
{
    return (int64_t)(2 * random_uniform(&world.random) * (double)mean_ns);
}

static void carry_traffic(struct agent *agent, uint32_t number)
{
    if (world.now_ns >= agent->change_ns) {
        const uint32_t kind = number % 100;

        agent->load = 0.9 * random_uniform(&world.random);
        agent->change_ns =
            kind >= BURSTING + SHIFTING
                ? NEVER_NS
                : world.now_ns + about_ns(kind < BURSTING ? 300 * MILLISECOND_NS : 5 * SECOND_NS);
    }
    for (size_t i = 0; i < PORT_BYTE_COUNTERS; i++)
        agent->reading.counters[i].value +=
            (uint64_t)(agent->load * (1 + NOISE * (2 * random_uniform(&world.random) - 1)) *
                       SPEED_BPS / 8 * clock_seconds(STEP_NS));
}

static void serve(struct agent *agent, uint32_t number)
{
    static struct nic_readings readings = {.count = NICS};
    const int64_t own_ns = world.now_ns + agent->clock_offset_ns;
    struct message message = {.type = MESSAGE_REPORT};

    readings.is_answer = host_claim_request(agent->host);
    if (readings.is_answer || world.now_ns - agent->read_ns >= BATCHER_PERIOD_NS) {
        agent->read_ns = world.now_ns;
        agent->reading.time_ns = own_ns;
        for (size_t i = 0; i < NICS; i++)
            readings.nics[i] = agent->reading;
        host_take_readings(agent->host, &readings);
    }
    if (own_ns < host_deadline_ns(agent->host))
        return;
    host_report(agent->host, &message.as.report, own_ns);
    message.as.report.wants_answer = host_wants_answer(agent->host, world.now_ns - agent->heard_ns);
    if (message.as.report.sample_count > 0)
        agent->delivered_ns = agent->read_ns;
    world.messages++;
    send_up(number, &message);
    host_reported(agent->host, true);
}

static void start_agent(struct agent *agent, uint32_t number, bool has_job)
{
    struct error error;
    int fd;

    agent->host = host_create(world.fabric.nodes[number].name);
    check(agent->host, NULL);
    host_begin_session(agent->host, number + 1);
    agent->clock_offset_ns = about_ns(3600 * SECOND_NS);
    agent->reading = (struct port_reading){.counters = {{.is_known = true}, {.is_known = true}},
                                           .speed_bps = SPEED_BPS,
                                           .state = LINK_UP};
    if (!has_job)
        return;
    agent->page = page_create("waiting", &fd, &error);
    check(agent->page, &error);
    page_open_slot(agent->page, number / 8 + 1, number % 8, 8, 0);
    agent->process = host_attach(agent->host, agent->page, "1000",
                                 world.now_ns + agent->clock_offset_ns, &error);
    check(agent->process, &error);
    close(fd);
}

static void ask(void)
{
    static const int64_t max_ages_ns[] = {0, 100 * MILLISECOND_NS, SECOND_NS, 5 * SECOND_NS};

    world.asked_ns = world.now_ns;
    world.max_age_ns = max_ages_ns[world.answers % COUNT_OF(max_ages_ns)];
    send_up(ASKER,
            &(struct message){MESSAGE_REQUEST, .as.request = {.command = REQUEST_STATUS,
                                                              .has_max_age = true,
                                                              .max_age_ns = world.max_age_ns}});
}

static void run(bool has_jobs)
{
    for (int64_t elapsed_ns = 0; elapsed_ns < WARM_UP_NS + MEASURED_NS; elapsed_ns += STEP_NS) {
        world.now_ns += STEP_NS;
        if (elapsed_ns == WARM_UP_NS)
            world.messages = 0;
        for (uint32_t number = 0; number < AGENTS; number++) {
            struct agent *agent = &world.agents[number];

            /* They start one after another, so that their heartbeats are spread out. */
            if (!agent->host && elapsed_ns >= HOST_IDLE_HEARTBEAT_NS / AGENTS * number)
                start_agent(agent, number, has_jobs);
            if (agent->host) {
                carry_traffic(agent, number);
                serve(agent, number);
            }
        }
        if (elapsed_ns >= WARM_UP_NS && elapsed_ns % QUERY_PERIOD_NS == 0)
            ask();
        scheduler_settle(world.scheduler, world.now_ns);
    }
}

int main(int argc, char **argv)
{
    const struct clos clos = {.pods = 1,
                              .leaves = LEAVES,
                              .spines = 4,
                              .hosts_per_leaf = AGENTS / LEAVES,
                              .nics = NICS,
                              .rails = 1,
                              .uplinks = 1,
                              .host_link_bps = SPEED_BPS,
                              .spine_link_bps = SPEED_BPS};
    struct error error;
    const struct scheduler_options options = {.fabric = &world.fabric,
                                              .engine = {.policy = policy_find("tactus", &error)},
                                              .mode = MODE_ACTIVE,
                                              .send = send_down};

    check(clos_build(&world.fabric, &clos, &error), &error);
    for (size_t i = 0; i < COUNT_OF(world.zones); i++)
        world.zones[i] = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    world.now_ns = SECOND_NS;
    world.scheduler = scheduler_create(&options, world.now_ns, 0, &error);
    check(world.scheduler, &error);
    run(argc > 1 && strcmp(argv[1], "jobs") == 0);

    const double rate = (double)world.messages / AGENTS / clock_seconds(MEASURED_NS);

    printf("rate %.2f\nsaved %.1f\nanswers %llu\nfigures %llu\ntoo_old %llu\nwithheld %llu\n", rate,
           100 * (1 - rate * clock_seconds(100 * MILLISECOND_NS)),
           (unsigned long long)world.answers, (unsigned long long)world.figures,
           (unsigned long long)world.too_old, (unsigned long long)world.withheld);
    return EXIT_SUCCESS;
}

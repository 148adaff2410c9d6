/*
 * From a collective becoming ready in one job to the order being in force in another, through real
 * agents and a real scheduler. Two jobs of two hosts share an uplink and take turns to be the one
 * that is ready. A bare round trip is timed after the same idle gap.
 */
#include "common/base/collective.h"
#include "common/gate/doorbell.h"
#include "common/gate/page.h"
#include "tests/bench/control/bench.h"

#include <sched.h>
#include <unistd.h>

#define HOSTS 4
#define WARM_UP 20
#define SAMPLES 301
#define IDLE_NS (3 * MILLISECOND_NS)
#define PATIENCE_NS (50 * MILLISECOND_NS)

/* It lasts one idle gap at 400 Gbit/s. */
#define COLLECTIVE_BYTES 150000000

/* Host h runs rank h / 2 of job h % 2. */
struct stand_in {
    struct program agent;
    struct page *page;
    struct page_slot *slot;
    int doorbell;
    uint64_t sequence;
};

static void start_host(struct stand_in *host, unsigned number, const char *endpoint)
{
    char name[16];
    char socket[64];
    const char *const tactus = TACTUS;
    const char *const words[] = {tactus,   "agent", "--scheduler", endpoint,     "--socket", socket,
                                 "--host", name,    "--sysfs",     "/var/empty", NULL};
    struct error error;
    int page_fd;

    snprintf(name, sizeof name, "h%u", number);
    snprintf(socket, sizeof socket, "@tactus-bench-%d-%u", getpid(), number);
    host->page = page_create(number % 2 ? "odd" : "even", &page_fd, &error);
    if (!host->page || !program_start(&host->agent, "an agent", words, NULL, &error))
        die(error.text);
    name_copy(host->page->nics[host->page->nic_count++].name, "mlx5_0");
    host->slot = page_open_slot(host->page, 1, number / 2, 2, 0);
    while ((host->doorbell = doorbell_connect(socket, page_fd, &error)) < 0) {
        if (!program_check(&host->agent, &error))
            die(error.text);
        usleep(10000);
    }
    close(page_fd);
}

static void publish(struct stand_in *host, bool is_ready)
{
    host->sequence += is_ready;

    const struct page_event events[] = {
        {.type = is_ready ? PAGE_READY : PAGE_DONE,
         .id = host->sequence,
         .bytes = COLLECTIVE_BYTES,
         .time_ns = clock_now_ns()},
        {.type = PAGE_SEND, .peer = 1 - host->slot->rank, .nics = 1, .bytes = COLLECTIVE_BYTES},
    };

    add_as_sole_writer(&host->slot->counters.sent_bytes, is_ready ? 0 : COLLECTIVE_BYTES);
    page_publish(host->slot, events, is_ready ? 2 : 1);
    doorbell_ring(host->doorbell);
}

static bool is_held(const struct stand_in *host)
{
    const uint64_t rate_bps = gate_rate_bps(&host->slot->gate, host->sequence + 1, clock_now_ns());

    return rate_bps != GATE_FREE && (double)rate_bps < 200e9;
}

/* One that times out, or finds the other job held already, counts as the longest of all. */
static double time_order(struct stand_in *hosts, unsigned job)
{
    const struct stand_in *other = &hosts[1 - job];

    usleep(IDLE_NS / MICROSECOND_NS);

    const bool was_held = is_held(other);
    const int64_t start_ns = clock_now_ns();

    publish(&hosts[job], true);
    while (!is_held(other) && clock_now_ns() - start_ns < PATIENCE_NS)
        sched_yield();

    const int64_t span_ns = was_held ? PATIENCE_NS : clock_now_ns() - start_ns;

    publish(&hosts[job + 2], true);
    clock_sleep_until(start_ns + IDLE_NS);
    publish(&hosts[job], false);
    publish(&hosts[job + 2], false);
    return clock_seconds(span_ns);
}

static double time_echo(const struct channel *channel)
{
    char bytes[200] = "";

    usleep(IDLE_NS / MICROSECOND_NS);

    const int64_t start_ns = clock_now_ns();

    zmq_send(channel->socket, bytes, sizeof bytes, 0);
    zmq_recv(channel->socket, bytes, sizeof bytes, 0);
    return clock_seconds(clock_now_ns() - start_ns);
}

void measure_latency(struct json *json)
{
    const struct endpoint echo_endpoint = free_endpoint();
    struct program echo = start_server(echo_endpoint.text, 0, 0);
    const struct endpoint endpoint = free_endpoint();
    struct program scheduler = start_server(endpoint.text, 2, 2);
    struct stand_in hosts[HOSTS] = {0};
    struct channel channel = {0};
    struct error error;
    double orders_s[SAMPLES];
    double echoes_s[SAMPLES];

    fputs("latency...\n", stderr);
    for (unsigned i = 0; i < HOSTS; i++)
        start_host(&hosts[i], i, endpoint.text);
    if (!channel_connect(&channel, echo_endpoint.text, &error))
        die(error.text);
    for (unsigned i = 0; i < WARM_UP + SAMPLES; i++) {
        const unsigned sample = i < WARM_UP ? 0 : i - WARM_UP;

        echoes_s[sample] = time_echo(&channel);
        orders_s[sample] = time_order(hosts, i % 2);
    }
    json_number(json, "order_s", median(orders_s, SAMPLES));
    json_number(json, "round_trip_s", median(echoes_s, SAMPLES));
    channel_close(&channel);
    for (unsigned i = 0; i < HOSTS; i++) {
        stop_server(&hosts[i].agent);
        close(hosts[i].doorbell);
        page_unmap(hosts[i].page);
    }
    stop_server(&scheduler);
    stop_server(&echo);
}

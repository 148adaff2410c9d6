#include "sim/control/site_agent.h"

#include "common/gate/doorbell.h"

#include <stdio.h>
#include <sys/mman.h>

static void describe_nics(const struct site_agent *agent, struct host_nics *nics)
{
    const struct fabric_node *host = &agent->fabric->nodes[agent->node];

    *nics = (struct host_nics){.is_given = true};
    for (; nics->count < host->link_count && nics->count < PAGE_NICS; nics->count++) {
        const double bps = agent->fabric->links[host->links[nics->count]].capacity_bps;
        struct nic_name *name = &nics->items[nics->count].name;

        snprintf(name->text, sizeof name->text, "nic%zu", nics->count);
        nics->fastest_bps = (uint64_t)fmax((double)nics->fastest_bps, bps);
    }
}

static void free_client(struct site_client *client)
{
    munmap(client->page, sizeof *client->page);
    free(client);
}

/* Does for each client what the agent's listener would. */
static bool answer_clients(struct site_agent *agent, int64_t now_ns, struct error *error)
{
    for (struct site_client **link = &agent->clients, *client; (client = *link);) {
        agent->sync->write_counters(client);
        if (client->has_ended) {
            if (client->process)
                host_detach(agent->host, client->process, now_ns);
            *link = client->next;
            free_client(client);
            continue;
        }
        if (client->is_known && !client->process) {
            client->process = host_attach(agent->host, client->page, client->tenant, now_ns, error);
            if (!client->process)
                return false;
        } else if (client->process && client->has_rung) {
            host_look(agent->host, client->process, now_ns);
        }
        client->has_rung = false;
        link = &client->next;
    }
    return true;
}

static bool serve(void *owner, struct error *error)
{
    struct site_agent *agent = owner;
    struct station *station = &agent->station;
    const int64_t now_ns = lan_clock_ns(agent->lan, station);

    if (!station->is_up || station->is_frozen)
        return true;
    if (!answer_clients(agent, now_ns, error))
        return false;
    model_prober_deliver(&agent->prober, host_tracker(agent->host), now_ns);
    uplink_serve(agent->uplink, now_ns);
    for (const struct site_client *client = agent->clients; client; client = client->next)
        agent->sync->read_gates(client);
    station->busy_until_ns = agent->lan->events->now_ns + 1;
    lan_wake(agent->lan, station, uplink_deadline_ns(agent->uplink) - station->clock_offset_ns);
    lan_wake(agent->lan, station, agent->prober.due_ns);
    if (uplink_is_blocked(agent->uplink))
        lan_wake(agent->lan, station, lan_line_ready_ns(&agent->lines[0]));
    if (!STAILQ_EMPTY(&agent->lines[0].inbox))
        lan_wake(agent->lan, station, 0);
    return true;
}

struct site_agent *site_agent_create(struct lan *lan, const struct fabric *fabric, uint32_t node,
                                     const struct client_sync *sync, struct ecmp *ecmp)
{
    struct site_agent *agent = calloc(1, sizeof *agent);

    if (!agent || !lan_add_station(lan, &agent->station, serve, agent)) {
        free(agent);
        return NULL;
    }
    agent->lan = lan;
    agent->fabric = fabric;
    agent->node = node;
    agent->sync = sync;
    model_prober_init(&agent->prober, ecmp, lan->events);
    for (size_t i = 0; i < UPLINK_LINES; i++)
        lan_line_init(&agent->lines[i], lan, &agent->station, node);
    agent->lines[0].wakes = true;
    return agent;
}

void site_agent_destroy(struct site_agent *agent)
{
    if (!agent)
        return;
    site_agent_kill(agent);
    for (struct site_client *client; (client = agent->clients);) {
        agent->clients = client->next;
        free_client(client);
    }
    free(agent);
}

bool site_agent_start(struct site_agent *agent, struct error *error)
{
    struct lan *lan = agent->lan;
    char endpoints[] = LAN_ENDPOINTS;
    struct uplink_options options = {
        .endpoints = endpoints, .seed = random_next(&lan->random), .visits_standbys = true};
    struct host_nics nics;

    endpoints[lan->scheduler_count * LAN_ENDPOINT_BYTES - 1] = '\0';
    for (size_t i = 0; i < UPLINK_LINES; i++)
        options.lines[i] = &agent->lines[i].line;
    options.host = agent->host = host_create(agent->fabric->nodes[agent->node].name);
    if (!agent->host ||
        (agent->prober.ecmp && !tracker_start(host_tracker(agent->host), &agent->prober.prober,
                                              random_mix(options.seed, 0))))
        return error_no_memory(error);
    describe_nics(agent, &nics);
    host_list_nics(agent->host, &nics);
    agent->uplink = uplink_create(&options, lan_clock_ns(lan, &agent->station), error);
    agent->station.is_up = agent->uplink != NULL;
    agent->station.started_ns = lan->events->now_ns;
    lan_wake(lan, &agent->station, 0);
    return agent->station.is_up;
}

/* Only host_detach() frees what the core has for a process, and that also opens its gates. */
static void drop_client(struct site_client *client)
{
    struct page *page = client->page;
    struct gate gates[PAGE_SLOTS];
    const uint32_t count = page->slot_count;

    for (uint32_t i = 0; i < count; i++)
        gates[i] = page->slots[i].gate;
    host_detach(client->agent->host, client->process, site_client_now_ns(client));
    for (uint32_t i = 0; i < count; i++)
        page->slots[i].gate = gates[i];
}

void site_agent_kill(struct site_agent *agent)
{
    for (struct site_client *client = agent->clients; client; client = client->next) {
        if (client->process)
            drop_client(client);
        client->process = NULL;
        client->is_known = false;
    }
    uplink_destroy(agent->uplink);
    host_destroy(agent->host);
    agent->uplink = NULL;
    agent->host = NULL;
    agent->station.is_up = false;
}

struct site_client *site_client_start(struct site_agent *agent, const char *name)
{
    const struct fabric *fabric = agent->fabric;
    const struct fabric_node *host = &fabric->nodes[agent->node];
    struct site_client *client = malloc(sizeof *client);
    /* Little of a page is ever touched. */
    struct page *page = client ? mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                               : MAP_FAILED;

    if (page == MAP_FAILED) {
        free(client);
        return NULL;
    }
    (void)madvise(page, sizeof *page, MADV_NOHUGEPAGE);
    *client = (struct site_client){.agent = agent, .page = page, .next = agent->clients};
    agent->clients = client;
    name_copy(client->tenant, name);
    name_copy(page->job, name);
    page->small_bytes = PAGE_SMALL_BYTES;
    for (; page->nic_count < host->link_count && page->nic_count < PAGE_NICS; page->nic_count++) {
        struct page_nic *nic = &page->nics[page->nic_count];

        snprintf(nic->name, sizeof nic->name, "nic%u", page->nic_count);
        nic->speed_bps = (uint64_t)fabric->links[host->links[page->nic_count]].capacity_bps;
        nic->goodput_ppm = (uint32_t)lround(fabric->goodput * 1e6);
    }
    return client;
}

static void wake_agent(const struct site_client *client)
{
    struct lan *lan = client->agent->lan;

    lan_wake(lan, &client->agent->station, lan->events->now_ns + lan_doorbell_ns(lan));
}

void site_client_end(struct site_client *client)
{
    client->has_ended = true;
    wake_agent(client);
}

bool site_client_check_agent(struct site_client *client)
{
    const int64_t now_ns = site_client_now_ns(client);

    if (now_ns < client->check_ns)
        return client->is_connected;
    client->check_ns = now_ns + DOORBELL_CHECK_NS;
    if (!client->is_known) {
        client->is_connected = client->is_known = client->agent->station.is_up;
        wake_agent(client);
    }
    return client->is_connected;
}

void site_client_ring(struct site_client *client)
{
    client->is_connected &= client->is_known;
    client->has_rung = true;
    wake_agent(client);
}

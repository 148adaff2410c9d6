#include "sim/replay/transfers.h"

#include "common/base/array.h"
#include "model/traffic/router.h"
#include "sim/scenario/access.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reaches(struct router *router, const struct fabric *fabric,
                    const struct standalone_transfer *transfer)
{
    const uint32_t server = transfer->access.server;
    const struct connection flow = access_flow(&transfer->access, transfer->host);
    struct route route;
    struct error ignored;

    return server != FABRIC_NONE && server != transfer->host && fabric->nodes[server].is_host &&
           router_find(router, &flow, &route, &ignored);
}

/*
 * All that is known of the way to such a peer is the host's own link. So each host gets a peer of
 * its own on its switch, which makes it share nothing else.
 */
static bool find_stand_in(struct fabric *fabric, const char *peer,
                          struct standalone_transfer *transfer, struct error *error)
{
    const struct fabric_link link = fabric->links[fabric->nodes[transfer->host].links[0]];
    uint32_t *server = &transfer->access.server;
    char name[NAME_BYTES];

    snprintf(name, sizeof name, "%.60s@%.60s", peer, fabric->nodes[transfer->host].name);
    name_make_printable(name);
    *server = fabric->nodes[link.to].is_host ? link.to : fabric_find(fabric, name);
    return *server != FABRIC_NONE ||
           (fabric_add_node(fabric, name, true, server, error) &&
            fabric_add_cable(fabric, *server, link.to, link.capacity_bps, error));
}

static bool set_name(struct scenario *scenario, struct standalone_transfer *transfer,
                     const char *job, struct error *error)
{
    char name[NAME_BYTES];

    name_copy(name, job);
    for (size_t number = scenario->transfer_count;
         map_get(&scenario->job_names, name, strlen(name)); number += SCENARIO_MAX_JOBS) {
        snprintf(name, sizeof name, "%.90s#transfer%zu", job, number);
        name_make_printable(name);
    }
    transfer->name = strdup(name);
    return (transfer->name && map_put(&scenario->job_names, name, strlen(name), transfer->name)) ||
           error_no_memory(error);
}

static bool add_transfer(struct scenario *scenario, struct router *router,
                         const struct history_transfer *recorded, int64_t origin_ns,
                         struct error *error)
{
    struct fabric *fabric = &scenario->fabric;
    struct standalone_transfer *transfer = &scenario->transfers[scenario->transfer_count++];

    *transfer = (struct standalone_transfer){
        .host = recorded->host,
        .access = {.is_write = recorded->is_write,
                   .is_coordinated = true,
                   .server = fabric_find(fabric, recorded->peer),
                   .bytes = recorded->bytes,
                   .files = 1,
                   .every = 1,
                   .by_ns =
                       recorded->due_ns ? clock_later(recorded->due_ns - recorded->from_ns, 1) : 0},
        .start_ns = recorded->from_ns - origin_ns};
    if (!set_name(scenario, transfer, recorded->job, error))
        return false;
    if (reaches(router, fabric, transfer))
        return true;
    notes_add(&scenario->notes,
              "the fabric has no way to %s, so transfers with it cross only their own host's link",
              recorded->peer);
    return find_stand_in(fabric, recorded->peer, transfer, error);
}

bool transfers_replay(struct scenario *scenario, const struct history *history, struct error *error)
{
    if (history->transfer_count == 0)
        return true;
    if (history->transfer_count > SCENARIO_MAX_JOBS)
        return error_set(error,
                         "too many transfers; the limit is %d, so give fewer files at a time",
                         SCENARIO_MAX_JOBS);

    struct router *router = router_create(&scenario->fabric);

    scenario->transfers = array_create(history->transfer_count, sizeof *scenario->transfers);

    bool ok = (router && scenario->transfers) || error_no_memory(error);

    for (size_t i = 0; ok && i < history->transfer_count; i++) {
        const struct history_transfer *recorded = &history->transfers[i];

        if (recorded->bytes > 0 && recorded->host == FABRIC_NONE)
            notes_add(&scenario->notes,
                      "a transfer of job %s is left out: its host is not in the fabric",
                      recorded->job);
        else if (recorded->bytes > 0)
            ok = add_transfer(scenario, router, recorded, history->first_ns, error);
    }
    router_destroy(router);
    return ok;
}

/* A job's steps. */
#include "common/base/array.h"
#include "sim/scenario/access.h"
#include "sim/scenario/job.h"
#include "sim/scenario/read_parts.h"
#include "sim/scenario/traffic.h"

#include <stdlib.h>
#include <string.h>

struct reader {
    struct scenario *scenario;
    struct scenario_job *job;
    struct map labels;          /* to the index of the latest step with that label */
    struct map traffic_by_node; /* likewise, so that a repeat reads `flows` only once */
    struct map hosts;           /* the job's; filled when `flows` first needs it */
};

static bool read_list(struct reader *reader, const struct node *list, struct error *error);

static bool read_own_hosts(struct reader *reader, const struct node *node,
                           struct number_list *hosts, struct error *error)
{
    const struct fabric *fabric = &reader->scenario->fabric;
    const struct scenario_job *job = reader->job;

    for (size_t i = map_count(&reader->hosts); i < job->host_count; i++) {
        if (!map_set_index(&reader->hosts, &job->hosts[i], sizeof *job->hosts, i))
            return error_no_memory(error);
    }
    if (!read_hosts(fabric, node, hosts, error))
        return false;
    for (size_t i = 0; i < hosts->count; i++) {
        if (!map_get(&reader->hosts, &hosts->items[i], sizeof *hosts->items))
            return node_fail(node, error, "\"%s\" is not among this job's hosts",
                             fabric->nodes[hosts->items[i]].name);
    }
    return true;
}

/* A scenario that was made from a recording may hold these, and is to run as that does. */
static void fold_missing_nic(struct scenario *scenario, const struct node *node,
                             const struct number_list *hosts, uint32_t nic)
{
    for (size_t i = 0; nic > 0 && !scenario->fabric.folds_nics && i < hosts->count; i++) {
        const struct fabric_node *host = &scenario->fabric.nodes[hosts->items[i]];

        if (nic < host->link_count)
            continue;
        scenario->fabric.folds_nics = true;
        notes_add(&scenario->notes,
                  "%s:%zu: %s has no NIC %u: such numbers are taken modulo a host's links",
                  node->path, node->line, host->name, nic);
    }
}

/* Each of `from` sends `bytes` to each of `to`. */
static bool read_flows_entry(struct reader *reader, const struct node *node, uint64_t step_bytes,
                             struct traffic_builder *list, struct error *error)
{
    struct traffic *traffic = list->traffic;
    struct number_list from = {0};
    struct number_list to = {0};
    uint64_t bytes = 0;
    uint32_t from_nic = 0;
    uint32_t to_nic = 0;
    bool ok = node_check_keys(node, "from, to, bytes", "from_nic, to_nic", error) &&
              node_bytes(node_get(node, "bytes"), &bytes, error) &&
              node_count(node_get(node, "from_nic"), 0, UINT16_MAX, &from_nic, error) &&
              node_count(node_get(node, "to_nic"), 0, UINT16_MAX, &to_nic, error) &&
              read_own_hosts(reader, node_get(node, "from"), &from, error) &&
              read_own_hosts(reader, node_get(node, "to"), &to, error);
    const size_t total = traffic->flow_count + from.count * to.count;

    ok = ok &&
         (traffic_check_fits(reader->scenario, (double)total, error) || node_wrap(node, error)) &&
         (ARRAY_RESERVE(traffic->flows, list->capacity, total) || error_no_memory(error));
    for (size_t i = 0; ok && traffic->flow_count < total; i++)
        traffic->flows[traffic->flow_count++] =
            (struct connection){from.items[i / to.count],
                                to.items[i % to.count],
                                (uint16_t)from_nic,
                                (uint16_t)to_nic,
                                (double)bytes / (double)step_bytes,
                                CONNECTION_PATH_UNKNOWN};
    if (ok) {
        fold_missing_nic(reader->scenario, node, &from, from_nic);
        fold_missing_nic(reader->scenario, node, &to, to_nic);
    }
    free(from.items);
    free(to.items);
    return ok;
}

static bool read_flows(struct reader *reader, const struct node *node, enum collective_kind kind,
                       uint32_t group, struct step *step, struct error *error)
{
    const struct node *flows = node_get(node, "flows");
    struct traffic traffic = {.kind = kind, .group = group, .latency_steps = 1};
    struct traffic_builder list = {.traffic = &traffic};

    if (map_get_index(&reader->traffic_by_node, &node, sizeof node, &step->traffic))
        return true;
    if (step->bytes == 0)
        return node_fail(node, error, "a collective with flows needs a size above zero");

    bool ok = node_expect(flows, NODE_LIST, error);

    for (size_t i = 0; ok && i < flows->count; i++)
        ok = read_flows_entry(reader, flows->items[i], step->bytes, &list, error);
    ok = ok &&
         (job_add_traffic(reader->scenario, reader->job, &traffic, &step->traffic, error) ||
          node_wrap(node, error)) &&
         (map_set_index(&reader->traffic_by_node, &node, sizeof node, step->traffic) ||
          error_no_memory(error));
    free(traffic.flows);
    return ok;
}

static bool read_collective(struct reader *reader, const struct node *node,
                            enum collective_kind kind, struct step *step, struct error *error)
{
    const char *group_name = "all";
    const char *label = NULL;
    uint32_t group;

    *step = (struct step){.type = STEP_COLLECTIVE, .is_async = node_get(node, "async") != NULL};
    if (!node_check_keys(node, collective_name(kind), "async, group, flows", error) ||
        !node_bytes(node_get(node, collective_name(kind)), &step->bytes, error) ||
        !node_text(node_get(node, "group"), &group_name, error) ||
        !node_text(node_get(node, "async"), &label, error))
        return false;
    if (!job_find_group(reader->job, group_name, &group))
        return node_fail(node, error, "unknown group \"%.60s\"; add it with parallel or groups",
                         group_name);
    if (label && !map_set_index(&reader->labels, label, strlen(label), reader->job->step_count))
        return error_no_memory(error);
    if (node_get(node, "flows"))
        return read_flows(reader, node, kind, group, step, error);
    return job_traffic(reader->scenario, reader->job, kind, group, &step->traffic, error) ||
           node_wrap(node, error);
}

static bool read_wait(const struct reader *reader, const struct node *node, struct step *step,
                      struct error *error)
{
    const char *label = "";

    step->type = STEP_WAIT;
    return node_check_keys(node, "wait", "", error) &&
           node_text(node_get(node, "wait"), &label, error) &&
           (map_get_index(&reader->labels, label, strlen(label), &step->awaited) ||
            node_fail(node, error, "no earlier step has \"async: %.60s\" to wait for", label));
}

static bool read_repeat(struct reader *reader, const struct node *node, struct error *error)
{
    const size_t before = reader->job->step_count;
    uint32_t times = 1;
    bool ok = node_check_keys(node, "repeat, steps", "", error) &&
              node_count(node_get(node, "repeat"), 1, SCENARIO_MAX_STEPS, &times, error) &&
              read_list(reader, node_get(node, "steps"), error);
    const size_t more = (reader->job->step_count - before) * (times - 1);

    if (ok && reader->scenario->total_steps + more > SCENARIO_MAX_STEPS)
        return node_fail(node, error, "this repeat makes too many steps; the limit is %d",
                         SCENARIO_MAX_STEPS);
    for (uint32_t i = 1; ok && i < times; i++)
        ok = read_list(reader, node_get(node, "steps"), error);
    return ok;
}

static bool read_plain_step(struct reader *reader, const struct node *node, struct step *step,
                            struct error *error)
{
    if (node_get(node, "compute"))
        return node_check_keys(node, "compute", "", error) &&
               node_time(node_get(node, "compute"), &step->compute_ns, error);
    if (node_get(node, "wait"))
        return read_wait(reader, node, step, error);
    if (node_get(node, "read") || node_get(node, "write"))
        return read_access_step(reader->scenario, reader->job, node, step, error);
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (node_get(node, collective_name(kind)))
            return read_collective(reader, node, kind, step, error);
    }
    return node_expect(node, NODE_MAPPING, error) &&
           node_fail(node, error,
                     "unknown step \"%.60s\"; use compute, allreduce, allgather, reducescatter, "
                     "alltoall, broadcast, reduce, sendrecv, wait, read, write or repeat",
                     node->count > 0 ? node->items[0]->text : "");
}

static bool read_step(struct reader *reader, const struct node *node, struct error *error)
{
    struct step step = {.type = STEP_COMPUTE};

    if (node_get(node, "repeat"))
        return read_repeat(reader, node, error);
    return read_plain_step(reader, node, &step, error) &&
           (job_add_step(reader->scenario, reader->job, &step, error) || node_wrap(node, error));
}

static bool read_list(struct reader *reader, const struct node *list, struct error *error)
{
    bool ok = node_expect(list, NODE_LIST, error) &&
              (list->count > 0 || node_fail(list, error, "the list of steps is empty"));

    for (size_t i = 0; ok && i < list->count; i++)
        ok = read_step(reader, list->items[i], error);
    return ok;
}

bool read_steps(struct scenario *scenario, struct scenario_job *job, const struct node *node,
                struct error *error)
{
    struct reader reader = {.scenario = scenario, .job = job};
    const bool ok = read_list(&reader, node_get(node, "steps"), error);

    if (ok)
        job_time_accesses(job);
    map_clear(&reader.labels);
    map_clear(&reader.traffic_by_node);
    map_clear(&reader.hosts);
    return ok;
}

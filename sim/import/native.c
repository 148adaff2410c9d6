/* The formats of our own scenarios and of all topologies. */
#include "sim/import/formats.h"
#include "sim/scenario/job.h"
#include "sim/scenario/read.h"

#include "common/input/document.h"

static bool summarise_fabric(struct summary *summary, const struct input *input,
                             const struct node *fabric_node, struct error *error)
{
    const struct topology_format *format =
        fabric_node ? &yaml_topology : topology_format_of(input->source);
    struct fabric fabric = {0};
    struct topology topology = {
        .fabric = &fabric, .notes = &summary->notes, .options = input->options->topology};
    const bool ok = fabric_node ? topology_read_node(&topology, fabric_node, error)
                                : topology_read(&topology, format, input->source, error);

    fabric_clear(&fabric);
    summary->format = format->name;
    summary_add(summary, "hosts", (double)topology.counts.hosts);
    summary_add(summary, "switches", (double)topology.counts.switches);
    summary_add(summary, "links", (double)topology.counts.links);
    summary_add(summary, "host_links",
                (double)(topology.counts.links - topology.counts.switch_links));
    summary_add(summary, "switch_links", (double)topology.counts.switch_links);
    if (topology.counts.blocks > 0)
        summary_add(summary, "blocks", (double)topology.counts.blocks);
    if (topology.counts.adapters > 0)
        summary_add(summary, "adapters", (double)topology.counts.adapters);
    return ok;
}

/* One iteration of each job. */
static void count_collectives(struct summary *summary, const struct scenario_job *job)
{
    for (size_t i = 0; i < job->step_count; i++) {
        if (job->steps[i].type != STEP_COLLECTIVE)
            continue;

        const struct traffic *traffic = &job->traffic[job->steps[i].traffic];
        const uint32_t parts =
            traffic->kind == COLLECTIVE_ALLGATHER ? job->groups[traffic->group].set_size : 1;

        summary->counts[traffic->kind]++;
        summary->bytes[traffic->kind] += job->steps[i].bytes / parts;
    }
}

static bool summarise_scenario(struct summary *summary, const struct node *root,
                               const struct import_options *options, struct error *error)
{
    struct scenario scenario = {0};
    const struct fabric *fabric = &scenario.fabric;
    const bool ok = scenario_read_node(&scenario, root, &options->topology, error);
    const size_t links = fabric->link_count / 2;
    double gpus = 0;

    for (size_t i = 0; ok && i < scenario.job_count; i++) {
        gpus += job_rank_count(&scenario.jobs[i]);
        count_collectives(summary, &scenario.jobs[i]);
    }
    summary->format = "scenario";
    summary->has_collectives = true;
    summary_add(summary, "hosts", (double)fabric->host_count);
    summary_add(summary, "switches", (double)(fabric->node_count - fabric->host_count));
    summary_add(summary, "links", (double)links);
    summary_add(summary, "jobs", (double)scenario.job_count);
    summary_add(summary, "gpus", gpus);
    summary_add(summary, "steps", (double)scenario.total_steps);
    summary_add(summary, "disturbances", (double)scenario.disturbance_count);
    summary_add(summary, "duration_s", clock_seconds(scenario.duration_ns));
    summary->notes = scenario.notes;
    scenario.notes = (struct notes){0};
    scenario_clear(&scenario);
    return ok;
}

static bool recognise_native(const struct source *source)
{
    return topology_format_of(source) == &yaml_topology;
}

static bool summarise_native(struct summary *summary, const struct input *input,
                             struct error *error)
{
    struct document document = {0};
    bool ok = document_read(&document, input->source, error);

    if (ok && document.root->count == 2 && node_get(document.root, "fabric"))
        ok = summarise_fabric(summary, input, document.root->items[1], error);
    else if (ok)
        ok = summarise_scenario(summary, document.root, input->options, error);
    document_clear(&document);
    return ok;
}

static bool load_native(struct scenario *scenario, const struct input *input, struct error *error)
{
    return scenario_read(scenario, input->source, &input->options->topology, error);
}

const struct format native_format = {INPUT_SCENARIO, recognise_native, summarise_native,
                                     .load = load_native};

static bool recognise_topology(const struct source *source)
{
    return topology_format_of(source) != NULL;
}

static bool summarise_topology(struct summary *summary, const struct input *input,
                               struct error *error)
{
    return summarise_fabric(summary, input, NULL, error);
}

const struct format topology_format = {
    INPUT_TOPOLOGY, recognise_topology, summarise_topology,
    .refusal = ": this is a topology, which has no jobs; give it with --fabric"};

#include "model/topology/topology.h"

#include "common/base/array.h"
#include "common/base/units.h"
#include "common/input/foreign.h"
#include "model/topology/host_names.h"
#include "model/topology/rails.h"

const struct topology_format *topology_format_of(const struct source *source)
{
    /* Those with the surest marks come first. */
    static const struct topology_format *const formats[] = {
        &slurm_topology,      &ibnetdiscover_topology, &iblinkinfo_topology,
        &slurm_yaml_topology, &yaml_topology,          &tiers_topology};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises(source))
            return formats[i];
    }
    return NULL;
}

/* A tree has fewer cables than switches, and one path between two, so routing does not matter. */
static void note_routing(struct topology *topology, const char *path)
{
    const struct fabric *fabric = topology->fabric;
    const size_t cables = fabric_count_switch_cables(fabric);

    if (!topology->options.has_routing && cables > 0 &&
        cables >= fabric->node_count - fabric->host_count)
        notes_add(topology->notes,
                  "%s gives no routing: assumed ecmp, whose paths no policy is told (set it with "
                  "--routing)",
                  path);
}

bool topology_read(struct topology *topology, const struct topology_format *format,
                   struct source *source, struct error *error)
{
    topology->fabric->routing = topology->options.routing;
    topology->fabric->connections = topology->options.connections;
    if (!format->read(topology, source, error))
        return false;
    if (format == &yaml_topology)
        return true;
    if (!rails_apply(topology, source->path, error))
        return error_wrap(error, "%s: ", source->path);
    rails_note_default(topology, source->path);
    if (topology->depth == 0)
        note_routing(topology, source->path);
    return host_names_index(topology->fabric, source->path, topology->notes) ||
           error_no_memory(error);
}

bool topology_load(struct topology *topology, const char *path, struct error *error)
{
    struct source source;

    if (!source_open(&source, path, error))
        return false;

    const struct topology_format *format = topology_format_of(&source);
    const bool ok =
        format ? foreign_check(&source, error) && topology_read(topology, format, &source, error)
               : foreign_refuse(&source,
                                "not a topology; give YAML with a `fabric` key, Slurm's "
                                "topology.conf or topology.yaml, the output of `scontrol show "
                                "topology`, ibnetdiscover or iblinkinfo, or CSV under a header "
                                "such as host,spine,leaf",
                                error);

    source_close(&source);
    return ok;
}

double topology_missing_bps(struct topology *topology, const char *path, bool is_host_link)
{
    const struct topology_options *options = &topology->options;
    const char *links = is_host_link ? "host links" : "links between switches";
    const char *option = is_host_link ? "--host-link" : "--uplink";
    const double given_bps = is_host_link ? options->host_link_bps : options->uplink_bps;

    if (given_bps > 0) {
        if (options->taken)
            *(is_host_link ? &options->taken->host_link_bps : &options->taken->uplink_bps) =
                given_bps;
        notes_add(topology->notes, "%s gives no speed for %s: taking %s, as told", path, links,
                  units_rate(given_bps).text);
        return given_bps;
    }
    if (options->never_guesses) {
        notes_add(topology->notes, "%s gives no speed for %s: left unknown (set it with %s)", path,
                  links, option);
        return 0;
    }

    const double bps = options->host_link_bps > 0 ? options->host_link_bps : TOPOLOGY_ASSUMED_BPS;

    if (options->taken)
        options->taken->host_link_bps = options->host_link_bps;
    notes_add(topology->notes, "%s gives no speed for %s: assumed %s (set it with %s)", path, links,
              units_rate(bps).text, option);
    return bps;
}

uint32_t topology_missing_uplinks(struct topology *topology, const char *path)
{
    if (topology->options.uplinks > 0) {
        if (topology->options.taken)
            topology->options.taken->uplinks = topology->options.uplinks;
        notes_add(topology->notes, "%s gives no uplink counts: taking %u to each parent, as told",
                  path, topology->options.uplinks);
        return topology->options.uplinks;
    }
    notes_add(topology->notes,
              "%s gives no uplink counts: assumed 1 to each parent (set it with --uplinks)", path);
    return 1;
}

bool fabric_load(struct fabric *fabric, const char *path, struct error *error)
{
    struct notes notes = {0};
    struct topology topology = {.fabric = fabric, .notes = &notes};
    const bool ok = topology_load(&topology, path, error);

    notes_clear(&notes);
    if (!ok)
        fabric_clear(fabric);
    return ok;
}

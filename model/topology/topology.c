#include "model/topology/topology.h"

#include "common/base/array.h"
#include "common/input/document.h"
#include "common/input/foreign.h"
#include "model/topology/fabric_yaml.h"
#include "model/topology/host_names.h"
#include "model/topology/rails.h"

#include <stdlib.h>
#include <string.h>

/* A longer chain of `file` keys is surely a circle. */
#define MAX_FILE_DEPTH 4

static bool follow_file(struct topology *topology, const struct node *file, struct error *error)
{
    const char *name = "";

    if (!node_text(file, &name, error))
        return false;
    if (++topology->depth > MAX_FILE_DEPTH)
        return node_fail(file, error, "the `file` keys lead in a circle");

    char *path = path_beside(file->path, name);
    const bool ok = path ? topology_load(topology, path, error) : error_no_memory(error);

    free(path);
    return ok || node_wrap(file, error);
}

bool topology_read_node(struct topology *topology, const struct node *node, struct error *error)
{
    const struct node *file = node_get(node, "file");

    return fabric_yaml_read_form(topology, node, error) &&
           (!file || follow_file(topology, file, error)) &&
           fabric_yaml_read_common_keys(topology, node, error);
}

/* Generous, so that a scenario with a slip in it gets the reader's message, which has the line. */
static bool recognise_yaml(const struct source *source)
{
    const char *line = source_first_line(source);
    const size_t key_length = strspn(line, "abcdefghijklmnopqrstuvwxyz_");

    return source_has_line(source, "fabric:") || source_has_line(source, "jobs:") ||
           (key_length > 0 && line[key_length] == ':' && strchr(" \r\n", line[key_length + 1])) ||
           strncmp(line, "---", 3) == 0 || (line[0] == '{' && strstr(line, "fabric"));
}

static bool read_yaml(struct topology *topology, struct source *source, struct error *error)
{
    struct document document = {0};
    const bool ok =
        document_read(&document, source, error) &&
        node_check_keys(document.root, "fabric",
                        "duration, control_delay, jobs, transfers, disturbances", error) &&
        topology_read_node(topology, node_get(document.root, "fabric"), error);

    document_clear(&document);
    return ok;
}

const struct topology_format yaml_topology = {"YAML topology", recognise_yaml, read_yaml};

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

/* In a tree, routing does not matter. */
static void note_routing(struct topology *topology, const char *path)
{
    if (!topology->options.has_routing && fabric_has_several_paths(topology->fabric))
        notes_add(topology->notes, "%s gives no routing: assumed ecmp (set it with --routing)",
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

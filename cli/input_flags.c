#include "cli/input_flags.h"

#include "common/base/units.h"
#include "sim/import/flags.h"
#include "sim/scenario/job.h"
#include "sim/scenario/write.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static bool parse_rate(const char *flag, const char *text, double *bps, struct error *error)
{
    return !text ||
           (units_parse_rate(text, bps, error) &&
            (*bps >= 1 || error_set(error, "give a rate above zero"))) ||
           error_wrap(error, "--%s: ", flag);
}

static bool parse_count(const char *flag, const char *text, uint32_t most, uint32_t *count,
                        struct error *error)
{
    uint64_t value = 0;

    if (text && !units_parse_count(text, 1, most, &value, error))
        return error_wrap(error, "--%s: ", flag);
    *count = (uint32_t)value;
    return true;
}

static bool parse_placement(const char *text, enum placement *placement, struct error *error)
{
    for (*placement = 0; *placement < PLACEMENTS; ++*placement) {
        if (!text || strcmp(text, placement_names[*placement]) == 0)
            return true;
    }
    return error_set(error, "--placement: \"%s\" is not packed, spread or random", text);
}

static bool parse_routing(const char *text, struct topology_options *topology, struct error *error)
{
    if (!text)
        return true;
    topology->has_routing = true;
    topology->routing = strcmp(text, "spray") == 0 ? FABRIC_SPRAY : FABRIC_ECMP;
    return topology->routing == FABRIC_SPRAY || strcmp(text, "ecmp") == 0 ||
           error_set(error, "--routing: \"%s\" is not ecmp or spray", text);
}

bool input_flags_parse(struct import_options *options, const struct input_flags *flags,
                       struct error *error)
{
    struct topology_options *topology = &options->topology;

    *options = (struct import_options){.fabric_path = flags->fabric,
                                       .has_placement = flags->placement != NULL};
    if (flags->iteration &&
        !(units_parse_time(flags->iteration, &options->iteration_ns, error) &&
          (options->iteration_ns > 0 || error_set(error, "give a time above zero"))))
        return error_wrap(error, "--iteration: ");
    return parse_rate("host-link", flags->host_link, &topology->host_link_bps, error) &&
           parse_rate("uplink", flags->uplink, &topology->uplink_bps, error) &&
           parse_count("uplinks", flags->uplinks, TOPOLOGY_MAX_UPLINKS, &topology->uplinks,
                       error) &&
           parse_routing(flags->routing, topology, error) &&
           parse_count("connections", flags->connections, FABRIC_MAX_CONNECTIONS,
                       &topology->connections, error) &&
           (nic_spec_parse(&topology->nics, flags->nics, error) || error_wrap(error, "--nics: ")) &&
           parse_count("rails", flags->rails, NIC_SPEC_MAX_NICS, &topology->rails, error) &&
           parse_count("ranks", flags->ranks, SCENARIO_MAX_RANKS, &options->ranks, error) &&
           parse_count("gpus-per-host", flags->gpus_per_host, JOB_MAX_GPUS_PER_HOST,
                       &options->gpus_per_host, error) &&
           parse_placement(flags->placement, &options->placement, error);
}

static const char *first_topology_flag(const struct input_flags *flags)
{
    return flags->host_link     ? "host-link"
           : flags->uplink      ? "uplink"
           : flags->uplinks     ? "uplinks"
           : flags->routing     ? "routing"
           : flags->connections ? "connections"
           : flags->nics        ? "nics"
           : flags->rails       ? "rails"
                                : NULL;
}

bool input_flags_check_effect(const struct input_flags *flags, const char *fabric_path,
                              struct topology_taken *taken, struct error *error)
{
    struct import_options options;

    if (!fabric_path)
        return !first_topology_flag(flags) ||
               error_set(error, "--%s has no effect without a topology; give one with --fabric",
                         first_topology_flag(flags));
    if (!input_flags_parse(&options, flags, error))
        return false;
    options.topology.taken = taken;
    return flags_check_taken(&options.topology, fabric_path, error);
}

/* Reads the file as a scheduler will. */
static bool check_effect_on_file(const char *path, struct topology_options options,
                                 struct error *error)
{
    struct fabric fabric = {0};
    struct notes notes = {0};

    options.never_guesses = true;
    options.taken = &(struct topology_taken){0};

    struct topology topology = {.fabric = &fabric, .notes = &notes, .options = options};
    const bool ok =
        topology_load(&topology, path, error) && flags_check_taken(&options, path, error);

    notes_clear(&notes);
    fabric_clear(&fabric);
    return ok;
}

bool input_flags_bundle_fabric(const char **path, const struct input_flags *flags,
                               struct error *error)
{
    static char bundle_path[32];
    struct import_options options;
    char file[PATH_MAX];

    if (!first_topology_flag(flags))
        return true;
    if (!input_flags_parse(&options, flags, error))
        return false;
    if (!*path)
        return error_set(error, "flags such as --nics add to the file of --fabric; in a scenario, "
                                "put them as keys beside `file`");
    if (!realpath(*path, file))
        return error_set(error, "%s: %s", *path, strerror(errno));
    if (!check_effect_on_file(*path, options.topology, error))
        return false;

    /* It stays open for as long as the process runs. */
    FILE *stream = fdopen(memfd_create("fabric", 0), "w");

    if (!stream)
        return error_set(error, "cannot make a file in memory: %s", strerror(errno));
    write_fabric_file(file, &options.topology, stream);
    if (flags->routing)
        fprintf(stream, "  routing: %s\n", flags->routing);
    if (flags->connections)
        fprintf(stream, "  connections: %u\n", options.topology.connections);
    snprintf(bundle_path, sizeof bundle_path, "/proc/self/fd/%d", fileno(stream));
    *path = bundle_path;
    return fflush(stream) == 0 || error_no_memory(error);
}

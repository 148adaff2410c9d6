/* One reading of a topology: what the readers of all formats share. topology.h chooses a reader. */
#pragma once

#include "common/input/node.h"
#include "common/input/notes.h"
#include "common/input/source.h"
#include "model/topology/fabric.h"
#include "model/topology/nic_spec.h"

#define TOPOLOGY_MAX_UPLINKS 4096

/* The NIC of a current training host. */
#define TOPOLOGY_ASSUMED_BPS 400e9

/* Of the switch that joins what a file leaves apart. */
#define TOPOLOGY_ROOT_NAME "assumed-root"

/* The options that a reading has used. One stays 0 where the file left nothing for it to supply. */
struct topology_taken {
    double host_link_bps;
    double uplink_bps;
    uint32_t uplinks;
};

/* For what a file leaves out. Where one is 0, a default is taken and noted. */
struct topology_options {
    double host_link_bps;
    double uplink_bps;
    uint32_t uplinks; /* cables from a switch to each parent */
    /* Leave a capacity unknown instead of taking a default: pacing on a guess does harm. */
    bool never_guesses;
    bool has_routing; /* whether the user chose `routing`, whose zero is also a choice */
    enum fabric_routing routing;
    uint32_t connections;         /* overrides the file, as `routing` does */
    struct nic_spec nics;         /* of each host */
    uint32_t rails;               /* leaves that each of the file's stands for */
    struct topology_taken *taken; /* filled in by the reading; may be NULL */
};

/* What the file itself holds, before anything is assumed. */
struct topology_counts {
    size_t hosts;
    size_t switches;
    size_t links;        /* cables, each once */
    size_t switch_links; /* those of them between two switches */
    size_t blocks;       /* of Slurm's block topology */
    size_t adapters;     /* of an InfiniBand subnet */
};

/* One reading. The caller sets the first three; after a failure it still clears the fabric. */
struct topology {
    struct fabric *fabric; /* zeroed */
    struct notes *notes;
    struct topology_options options;
    struct topology_counts counts;
    unsigned depth; /* how many files have led to this one */
};

struct topology_format {
    const char *name;
    bool (*recognises)(const struct source *source);
    bool (*read)(struct topology *topology, struct source *source, struct error *error);
};

extern const struct topology_format slurm_topology;
extern const struct topology_format slurm_yaml_topology;
extern const struct topology_format ibnetdiscover_topology;
extern const struct topology_format iblinkinfo_topology;
extern const struct topology_format tiers_topology;

/* The capacity of a cable whose speed the file does not give. Notes what it takes. */
double topology_missing_bps(struct topology *topology, const char *path, bool is_host_link);

/* The cables from a switch to each parent, where the file does not say. Notes what it takes. */
uint32_t topology_missing_uplinks(struct topology *topology, const char *path);

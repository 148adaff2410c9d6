/*
 * The latest launches of a job's ranks, for `tactus why --timeline`. The scheduler asks the agents
 * for them, and passes them on in parts. A TRACK is one rank of one communicator.
 */
#pragma once

#include "common/wire/health.h"
#include "common/wire/progress.h"

/* Of a track. A page's oldest launch may be the one that its process is overwriting. */
#define TIMELINE_TRACK_LAUNCHES (PAGE_LAUNCHES - 1)

/* From an agent. It is apart from the rank's position, so that asking changes no diagnosis. */
struct report_track {
    uint64_t member;
    uint64_t worker;
    uint32_t rank;
    uint32_t pid;
    const char *gpu;
    uint64_t launch_count;
    const struct report_launch *launches; /* the latest, oldest first */
    size_t launch_list_count;
};

struct timeline_track {
    const char *host;
    uint64_t communicator;
    uint32_t size;
    bool is_unknown;            /* its agent has not answered, and `report` has only the rank */
    int64_t read_ns;            /* by the scheduler's clock. The launches' ages count from it. */
    struct report_track report; /* without its member */
};

/* One request has several answers. The first has no tracks, and only it describes the job. */
struct timeline_part {
    uint32_t number;
    bool is_last;
    const struct timeline_track *tracks;
    size_t track_count;

    const char *job;
    const char *tenant;
    int64_t asked_ns; /* by the scheduler's clock */
    uint32_t max_launches;
    uint64_t omitted_tracks;
    struct health health;
    bool is_unsteady; /* as in orders */
};

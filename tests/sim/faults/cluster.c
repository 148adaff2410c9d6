#include "tests/sim/faults/cluster.h"

#include "sim/scenario/read.h"

#include <stdio.h>
#include <unistd.h>

#define HOSTS_PER_LEAF 4

static int draw(struct random *random, int lowest, int highest)
{
    return lowest + (int)(random_next(random) % (uint64_t)(highest - lowest + 1));
}

/* Each has hosts on both leaves, which other jobs may be using too. */
static void write_job(FILE *file, struct random *random, int index)
{
    static const char *const kinds[] = {"allreduce", "allgather", "reducescatter", "alltoall"};
    const int left = draw(random, 0, HOSTS_PER_LEAF - 1);
    const int right = HOSTS_PER_LEAF + draw(random, 0, HOSTS_PER_LEAF - 1);

    fprintf(file, "- name: job%d\n  start_spread: 300ms\n  jitter: 5%%\n  hosts: [h%d, h%d", index,
            left, right);
    if (draw(random, 0, 1))
        fprintf(file, ", h%d", (left + 1) % HOSTS_PER_LEAF);
    fputs("]\n  steps:\n", file);
    for (int i = draw(random, 1, 2); i > 0; i--) {
        const int compute_ms = draw(random, 10, 100);
        const char *kind = kinds[draw(random, 0, 3)];

        fprintf(file, "  - {compute: %dms}\n  - {%s: %dMB}\n", compute_ms, kind,
                draw(random, 8, 30));
    }
    if (draw(random, 0, 3) == 0)
        fprintf(file, "  - {read: 4MB, from: h%d}\n", 2 * HOSTS_PER_LEAF);
}

static void write_cluster(FILE *file, struct random random)
{
    fprintf(file,
            "fabric:\n  leaf_spine: {leaves: 3, hosts_per_leaf: %d, spines: 1, host_link: 10Gbps, "
            "spine_link: 10Gbps}\nduration: 3600s\ncontrol_delay: %dus\njobs:\n",
            HOSTS_PER_LEAF, draw(&random, 100, 500));
    for (int i = 0, count = draw(&random, 2, 4); i < count; i++)
        write_job(file, &random, i);
}

bool cluster_make_up(struct scenario *scenario, struct random *random, bool is_printed,
                     struct error *error)
{
    const struct random own = {random_next(random)};
    FILE *file = tmpfile();
    char path[32];

    if (!file)
        return error_set(error, "cannot make a temporary file");
    if (is_printed)
        write_cluster(stdout, own);
    write_cluster(file, own);
    fflush(file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));

    const bool is_loaded = scenario_load(scenario, path, error);

    fclose(file);
    return is_loaded;
}

/* Which ranks a log holds: those of each process, and of one run where it holds several. */
#include "common/base/array.h"
#include "sim/trace/call_log.h"

#include <stdlib.h>

/* No host has more, and each communicator is compared with those of each. */
#define MAX_RANKS_IN_PROCESS 128

/* Ranks that communicators join, as a tree whose root has the totals. */
struct run {
    size_t parent;
    size_t rank_count;
    size_t call_count;
};

static bool make_same_calls(const struct logged_communicator *a,
                            const struct logged_communicator *b)
{
    for (size_t i = 0; i < DIGESTS * DIGESTS; i++) {
        if (a->digests[i / DIGESTS] != 0 && a->digests[i / DIGESTS] == b->digests[i % DIGESTS])
            return true;
    }
    return false;
}

/* The surest sign that is there decides. Without init lines, the last is making the same calls. */
static bool are_of_other_ranks(const struct logged_communicator *a,
                               const struct logged_communicator *b)
{
    const bool have_one_shape = a->size == b->size && a->host_count == b->host_count;

    if (have_one_shape && a->id >= 0 && a->id == b->id && a->place != b->place)
        return true;
    if (a->device >= 0 && b->device >= 0)
        return a->device != b->device;
    if (a->call_device >= 0 && b->call_device >= 0 && a->call_device != b->call_device)
        return true;
    return have_one_shape && a->size > 1 && (a->id < 0 || b->id < 0) && make_same_calls(a, b);
}

/* Gives each communicator to the first rank that it can be of, and returns how many there are. */
static uint32_t find_owners(struct logged_process *process)
{
    struct logged_communicator *all = process->communicators;
    uint32_t owner_count = 0;

    for (size_t i = 0; i < process->communicator_count; i++) {
        bool is_ruled_out[MAX_RANKS_IN_PROCESS] = {0};

        for (size_t earlier = 0; earlier < i; earlier++)
            is_ruled_out[all[earlier].owner] |= are_of_other_ranks(&all[earlier], &all[i]);
        while (all[i].owner + 1 < MAX_RANKS_IN_PROCESS && is_ruled_out[all[i].owner])
            all[i].owner++;
        owner_count = all[i].owner < owner_count ? owner_count : all[i].owner + 1;
    }
    return owner_count;
}

static struct logged_rank describe_rank(struct logged_process *process, uint32_t owner)
{
    struct logged_rank rank = {.process = process, .owner = owner, .gpu = -1, .world_place = -1};

    FOR_EACH_OWN(communicator, &rank)
    {
        rank.call_count += communicator->call_count;
        if (communicator->gpu >= 0)
            rank.gpu = communicator->gpu;
        else if (rank.gpu < 0)
            rank.gpu = communicator->device >= 0 ? communicator->device : communicator->call_device;
    }
    return rank;
}

bool log_list_ranks(struct call_log *log)
{
    size_t capacity = 0;

    for (size_t i = 0; i < log->process_count; i++) {
        const uint32_t count = find_owners(log->processes[i]);

        if (!ARRAY_RESERVE(log->ranks, capacity, log->rank_count + count))
            return false;
        for (uint32_t owner = 0; owner < count; owner++)
            log->ranks[log->rank_count++] = describe_rank(log->processes[i], owner);
    }
    return true;
}

static struct run *root_of(struct run *runs, size_t index)
{
    while (runs[index].parent != index)
        index = runs[index].parent = runs[runs[index].parent].parent;
    return &runs[index];
}

static void join(struct run *runs, size_t a, size_t b)
{
    struct run *kept = root_of(runs, a);
    struct run *other = root_of(runs, b);

    if (kept == other)
        return;
    other->parent = kept->parent;
    kept->rank_count += other->rank_count;
    kept->call_count += other->call_count;
}

static bool find_runs(const struct call_log *log, struct run *runs)
{
    struct map holders = {0}; /* by id, the first rank with that communicator, plus 1 */
    bool ok = true;

    for (size_t i = 0; ok && i < log->rank_count; i++) {
        runs[i] = (struct run){i, 1, log->ranks[i].call_count};
        FOR_EACH_OWN(own, &log->ranks[i])
        {
            const uintptr_t holder = (uintptr_t)map_get(&holders, &own->id, sizeof own->id);

            if (holder > 0)
                join(runs, holder - 1, i);
            else if (own->id >= 0)
                ok = ok && map_put(&holders, &own->id, sizeof own->id, (void *)(i + 1));
        }
    }
    map_clear(&holders);
    return ok;
}

bool log_keep_longest_run(struct call_log *log, uint32_t least_ranks)
{
    struct run *runs = array_create(log->rank_count, sizeof *runs);
    const bool ok = runs && find_runs(log, runs);
    const struct run *longest = NULL;
    size_t kept = 0;

    for (size_t i = 0; ok && i < log->rank_count; i++) {
        const struct run *run = root_of(runs, i);

        if (run->rank_count >= least_ranks && (!longest || run->call_count > longest->call_count))
            longest = run;
    }
    for (size_t i = 0; longest && i < log->rank_count; i++) {
        if (root_of(runs, i) == longest)
            log->ranks[kept++] = log->ranks[i];
    }
    log->rank_count = longest ? kept : log->rank_count;
    free(runs);
    return ok;
}

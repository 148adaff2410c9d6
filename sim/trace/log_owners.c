/* Which ranks a log holds: those of each process, and of one run where it holds several. */
#include "common/base/array.h"
#include "sim/trace/call_log.h"

#include <stdlib.h>

/* No host has more, and each communicator is compared with those of each. */
#define MAX_RANKS_IN_PROCESS 128

/* A job takes longer than this to start again. */
#define SHORTEST_RESTART_NS (2 * SECOND_NS)

/* Ranks that communicators join, as a tree whose root has the totals. */
struct run {
    size_t parent;
    size_t rank_count;
    size_t call_count;
    int64_t first_ns; /* these two are NEVER_NS and -1 where no call has a time */
    int64_t last_ns;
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
                               const struct logged_communicator *b, bool compares_calls)
{
    const bool have_one_shape = a->size == b->size && a->host_count == b->host_count;

    if (have_one_shape && a->id >= 0 && a->id == b->id && a->place != b->place)
        return true;
    if (a->device >= 0 && b->device >= 0)
        return a->device != b->device;
    if (a->call_device >= 0 && b->call_device >= 0 && a->call_device != b->call_device)
        return true;
    return compares_calls && have_one_shape && a->size > 1 && (a->id < 0 || b->id < 0) &&
           make_same_calls(a, b);
}

/* Gives each communicator to the first rank that it can be of, and returns how many there are. */
static uint32_t find_owners(struct logged_process *process, bool compares_calls)
{
    struct logged_communicator *all = process->communicators;
    uint32_t owner_count = 0;

    for (size_t i = 0; i < process->communicator_count; i++) {
        bool is_ruled_out[MAX_RANKS_IN_PROCESS] = {0};

        for (size_t earlier = 0; earlier < i; earlier++)
            is_ruled_out[all[earlier].owner] |=
                are_of_other_ranks(&all[earlier], &all[i], compares_calls);
        for (all[i].owner = 0;
             all[i].owner + 1 < MAX_RANKS_IN_PROCESS && is_ruled_out[all[i].owner];)
            all[i].owner++;
        owner_count = all[i].owner < owner_count ? owner_count : all[i].owner + 1;
    }
    return owner_count;
}

struct logged_communicator *log_next_own(const struct logged_rank *rank,
                                         struct logged_communicator *communicator)
{
    const struct logged_process *process = rank->process;

    for (size_t i = communicator ? (size_t)(communicator - process->communicators) + 1 : 0;
         i < process->communicator_count; i++) {
        if (process->communicators[i].owner == rank->owner)
            return &process->communicators[i];
    }
    return NULL;
}

static struct logged_rank describe_rank(struct logged_process *process, uint32_t owner)
{
    struct logged_rank rank = {.process = process, .owner = owner, .gpu = -1, .world_place = -1};

    for (struct logged_communicator *own = NULL; (own = log_next_own(&rank, own));) {
        rank.call_count += own->call_count;
        if (own->gpu >= 0)
            rank.gpu = own->gpu;
        else if (rank.gpu < 0)
            rank.gpu = own->device >= 0 ? own->device : own->call_device;
    }
    return rank;
}

/*
 * One rank may make the same calls on two communicators, such as a barrier on each. So that parts a
 * process only where the job has ranks to spare, and where the parts come out about equally busy.
 */
static uint32_t part_process(const struct call_log *log, struct logged_process *process)
{
    uint32_t largest = 0;

    for (size_t i = 0; i < process->communicator_count; i++)
        largest =
            process->communicators[i].size > largest ? process->communicators[i].size : largest;

    const uint32_t count = find_owners(process, true);
    bool is_plausible = (uint64_t)count * log->process_count <= largest;

    for (uint32_t owner = 0; is_plausible && owner < count; owner++)
        is_plausible = describe_rank(process, owner).call_count + 2 >= process->call_count / count;
    return is_plausible || count < 2 ? count : find_owners(process, false);
}

bool log_list_ranks(struct call_log *log)
{
    size_t capacity = 0;

    for (size_t i = 0; i < log->process_count; i++) {
        const uint32_t count = part_process(log, log->processes[i]);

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
    kept->first_ns = clock_earlier(kept->first_ns, other->first_ns);
    kept->last_ns = clock_later(kept->last_ns, other->last_ns);
}

static bool find_runs(const struct call_log *log, struct run *runs)
{
    struct map holders = {0}; /* by id, the first rank with that communicator, plus 1 */
    bool ok = true;

    for (size_t i = 0; ok && i < log->rank_count; i++) {
        const struct logged_process *process = log->ranks[i].process;

        runs[i] = (struct run){i, 1, log->ranks[i].call_count, process->first_ns, process->last_ns};
        for (struct logged_communicator *own = NULL; (own = log_next_own(&log->ranks[i], own));) {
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

/* Inspector shows no communicator that had no calls, so the parts of one job can look unjoined. */
static bool overlap(const struct run *a, const struct run *b)
{
    return a->last_ns >= 0 && b->last_ns >= 0 && a->first_ns - SHORTEST_RESTART_NS < b->last_ns &&
           b->first_ns - SHORTEST_RESTART_NS < a->last_ns;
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
        if (root_of(runs, i) == longest || overlap(root_of(runs, i), longest))
            log->ranks[kept++] = log->ranks[i];
    }
    log->rank_count = longest ? kept : log->rank_count;
    free(runs);
    return ok;
}

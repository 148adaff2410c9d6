/* Which ranks each process of a log holds. */
#include "common/base/array.h"
#include "sim/trace/log_steps.h"

#include <stdlib.h>

/* No host has more, and each communicator is compared with those of each. */
#define MAX_RANKS_IN_PROCESS 128

/* Processes' heaps lie far apart: an address that is so many times nearer to one is within it. */
#define NEARER_TIMES 8

static bool have_one_shape(const struct logged_communicator *a, const struct logged_communicator *b)
{
    return a->size == b->size && a->host_count == b->host_count;
}

static bool are_peers(const struct logged_communicator *a, const struct logged_communicator *b)
{
    return have_one_shape(a, b) && a->id >= 0 && a->id == b->id && a->place != b->place;
}

static bool make_same_calls(const struct logged_communicator *a,
                            const struct logged_communicator *b)
{
    for (size_t i = 0; i < HASHES * HASHES; i++) {
        if (a->hashes[i / HASHES] != 0 && a->hashes[i / HASHES] == b->hashes[i % HASHES])
            return true;
    }
    return false;
}

/* The surest sign that is there decides. Without init lines, the last is making the same calls. */
static bool are_of_other_ranks(const struct logged_communicator *a,
                               const struct logged_communicator *b, bool compares_calls)
{
    if (are_peers(a, b))
        return true;
    if (a->device >= 0 && b->device >= 0)
        return a->device != b->device;
    if (a->call_device >= 0 && b->call_device >= 0 && a->call_device != b->call_device)
        return true;
    return compares_calls && have_one_shape(a, b) && a->size > 1 && (a->id < 0 || b->id < 0) &&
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

/* Gives each rank's hold on one communicator that all so many share, with one device; or false. */
static bool find_shared(const struct logged_process *process, uint32_t count,
                        const struct logged_communicator **holds)
{
    const struct logged_communicator *end = process->communicators + process->communicator_count;

    for (const struct logged_communicator *first = process->communicators; first < end; first++) {
        uint32_t found = 0;

        for (const struct logged_communicator *own = first;
             first->device >= 0 && own < end && found < count; own++) {
            if (own == first || (are_peers(first, own) && own->device == first->device))
                holds[found++] = own;
        }
        if (found == count)
            return true;
    }
    return false;
}

/* The rank in whose heap a communicator lies, or else the one with the fewest of its shape so far.
 */
static uint32_t choose_owner(const struct logged_process *process,
                             const struct logged_communicator *own,
                             const struct logged_communicator **holds, uint32_t count)
{
    size_t alike_counts[MAX_RANKS_IN_PROCESS] = {0};
    int64_t least = INT64_MAX;
    int64_t next_least = INT64_MAX;
    uint32_t nearest = 0;
    uint32_t poorest = 0;

    for (const struct logged_communicator *other = process->communicators; other < own; other++)
        alike_counts[other->owner] += have_one_shape(other, own);
    for (uint32_t owner = 0; owner < count; owner++) {
        const int64_t distance = llabs(own->address - holds[owner]->address);

        if (own == holds[owner])
            return owner;
        next_least = clock_earlier(next_least, clock_later(least, distance));
        nearest = distance < least ? owner : nearest;
        least = clock_earlier(least, distance);
        poorest = alike_counts[owner] < alike_counts[poorest] ? owner : poorest;
    }
    return least < next_least / NEARER_TIMES ? nearest : poorest;
}

/* Containers may share a host name, a pid and a device, so that they look like one process. */
static void part_namesakes(const struct trace *trace, struct logged_process *process,
                           uint32_t count)
{
    const struct logged_communicator *holds[MAX_RANKS_IN_PROCESS];

    if (count < 2 || !find_shared(process, count, holds))
        return;
    for (size_t i = 0; i < process->communicator_count; i++)
        process->communicators[i].owner =
            choose_owner(process, &process->communicators[i], holds, count);
    notes_add(trace->notes,
              "%s: several ranks write under one host name and pid: told them apart by the "
              "addresses and the order of their communicators",
              trace->path);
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

bool log_list_ranks(struct trace *trace)
{
    struct call_log *log = trace->log;
    size_t capacity = 0;

    for (size_t i = 0; i < log->process_count; i++) {
        const uint32_t count = part_process(log, log->processes[i]);

        part_namesakes(trace, log->processes[i], count);
        if (!ARRAY_RESERVE(log->ranks, capacity, log->rank_count + count))
            return false;
        for (uint32_t owner = 0; owner < count; owner++)
            log->ranks[log->rank_count++] = describe_rank(log->processes[i], owner);
    }
    return true;
}

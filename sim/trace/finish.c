#include "sim/trace/finish.h"

#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/random.h"
#include "sim/trace/iteration.h"
#include "sim/trace/log_steps.h"
#include "sim/trace/merge.h"
#include "sim/trace/sends.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Two notes with one gist differ only in their files and their quantities. */
static uint64_t gist_of(const char *note, const char *path)
{
    uint64_t gist = 0;
    bool is_in_quantity = false;

    if (strncmp(note, path, strlen(path)) == 0)
        note += strlen(path);
    for (; *note; note++) {
        is_in_quantity = isdigit((unsigned char)*note) || (is_in_quantity && *note != ' ');
        gist = is_in_quantity ? gist : random_mix(gist, (unsigned char)*note);
    }
    return gist;
}

/* Passes on all the lead's notes, and of the other ranks' those that say something new. */
static bool pass_notes_on(struct trace *trace)
{
    struct map said = {0};
    bool ok = true;

    for (size_t i = trace->lead ? 0 : 1; ok && i <= trace->traced_count; i++) {
        const struct trace_rank *rank = i == 0 ? trace->lead : &trace->ranks[i - 1];

        for (size_t k = 0; ok && k < rank->notes.count; k++) {
            const uint64_t gist = gist_of(rank->notes.lines[k], rank->path);
            const bool is_new = !map_get(&said, &gist, sizeof gist);

            if (is_new || i == 0)
                notes_add(trace->notes, "%s", rank->notes.lines[k]);
            ok = map_set(&said, &gist, sizeof gist, trace);
        }
    }
    map_clear(&said);
    return ok;
}

/* The busier file of a rank comes first. */
static int compare_ranks(const void *a, const void *b)
{
    const struct trace_rank *left = a;
    const struct trace_rank *right = b;

    if (left->number != right->number)
        return compare_unsigned(left->number, right->number);
    if (left->call_count != right->call_count)
        return compare_unsigned(right->call_count, left->call_count);
    return strverscmp(left->path, right->path);
}

static void order_ranks(struct trace *trace)
{
    size_t last = 0;
    size_t repeated = 0;

    qsort(trace->ranks, trace->traced_count, sizeof *trace->ranks, compare_ranks);
    for (size_t i = 1; i < trace->traced_count; i++) {
        struct trace_rank *rank = &trace->ranks[i];

        if (rank->number != trace->ranks[last].number) {
            trace->ranks[++last] = *rank;
            continue;
        }
        if (repeated++ == 0)
            notes_add(trace->notes, "%s: skipped, since %s is rank %u too; each rank is read once",
                      rank->path, trace->ranks[last].path, rank->number);
        rank_clear(rank);
    }
    if (repeated > 1)
        notes_add(trace->notes, "%s: skipped %zu more files that repeat a rank", trace->path,
                  repeated - 1);
    trace->traced_count = last + 1;
}

static bool size_job(struct trace *trace, struct error *error)
{
    uint32_t highest = 0;

    for (size_t i = 0; i < trace->traced_count; i++) {
        const struct trace_rank *rank = &trace->ranks[i];

        if (rank->job_ranks > 0 && trace->rank_count > 0 && rank->job_ranks != trace->rank_count)
            return error_set(error,
                             "%s: a job of %u ranks beside one of %u; a folder holds one job",
                             rank->path, rank->job_ranks, trace->rank_count);
        highest = rank->number > highest ? rank->number : highest;
        if (rank->job_ranks > 0)
            trace->rank_count = rank->job_ranks;
        if (rank->gpus_per_host > trace->gpus_per_host)
            trace->gpus_per_host = rank->gpus_per_host;
    }
    if (trace->rank_count == 0 && trace->traced_count > 1)
        trace->rank_count = highest + 1;
    return true;
}

/* A profiler lists the GPUs that a process can see, which may be more or fewer than its job has. */
static void count_ranks_in_hosts(struct trace *trace)
{
    const struct trace_rank *ranks = trace->ranks;
    size_t first_count = 1;
    bool is_regular = true;

    if (trace->traced_count != trace->rank_count || ranks[0].host == 0)
        return;
    while (first_count < trace->traced_count && ranks[first_count].host == ranks[0].host)
        first_count++;
    /* Containers on several hosts may share one name. */
    if (first_count == trace->traced_count)
        return;
    for (size_t i = 1; i < trace->traced_count; i++)
        is_regular = is_regular && (ranks[i].host == ranks[i - 1].host) == (i % first_count != 0) &&
                     (i < first_count || ranks[i].host != ranks[0].host);
    if (is_regular)
        trace->gpus_per_host = (uint32_t)first_count;
    else
        notes_add(trace->notes,
                  "%s: its ranks do not fill equal hosts one after another, as a scenario's do: "
                  "assumed that they do",
                  trace->path);
}

static bool count_groups(struct trace *trace)
{
    size_t *users = array_create(trace->groups.count, sizeof *users); /* the last, plus 1 */

    if (!users)
        return false;
    for (size_t i = 0; i < trace->traced_count; i++) {
        struct trace_rank *rank = &trace->ranks[i];

        for (size_t k = 0; k < rank->call_count; k++) {
            rank->group_count += users[rank->calls[k].group] != i + 1;
            users[rank->calls[k].group] = i + 1;
        }
    }
    free(users);
    return true;
}

static void say_who_was_read(const struct trace *trace)
{
    if (trace->format->is_whole_job || trace->traced_count == trace->rank_count)
        return;
    if (trace->traced_count == 1)
        notes_add(trace->notes,
                  "%s holds one rank: assumed that the others do as it does; a folder may hold all",
                  trace->path);
    else
        notes_add(trace->notes,
                  "%s holds %zu of %u ranks: assumed that each other does as the nearest before it",
                  trace->path, trace->traced_count, trace->rank_count);
}

static bool make_iteration(struct trace *trace, struct error *error)
{
    for (size_t i = 0; !trace->format->is_whole_job && i < trace->traced_count; i++) {
        if (!rank_join_sends(trace, &trace->ranks[i], error))
            return false;
    }
    if (!count_groups(trace) || !trace_choose_iterations(trace))
        return error_no_memory(error);
    if (!trace_merge(trace, error))
        return false;
    if (trace->collective_count > 0)
        say_who_was_read(trace);
    return true;
}

static bool finish_log(struct trace *trace, struct error *error)
{
    if (!log_drop_copies(trace, error))
        return false;
    call_log_count_calls(trace->log);
    if (!log_number_ranks(trace, error) || !log_find_groups(trace, error) ||
        !log_add_calls(trace, error))
        return false;
    call_log_destroy(trace->log);
    trace->log = NULL;
    return true;
}

bool trace_finish(struct trace *trace, struct error *error)
{
    if (trace->log && !finish_log(trace, error))
        return error_wrap(error, "%s: ", trace->path);
    if (trace->traced_count == 0)
        return true;
    if (!size_job(trace, error))
        return false;
    order_ranks(trace);
    count_ranks_in_hosts(trace);
    return (make_iteration(trace, error) || error_wrap(error, "%s: ", trace->path)) &&
           (pass_notes_on(trace) || error_no_memory(error));
}

/* Which ranks are of one run, where a log or a folder of logs holds several runs or jobs. */
#include "common/base/array.h"
#include "sim/trace/log_steps.h"

#include <stdlib.h>
#include <string.h>

/* A job takes longer than this to start again. */
#define SHORTEST_RESTART_NS (2 * SECOND_NS)

/*
 * Ranks that communicators' ids join, or those of one folder that log no id; as a tree whose root
 * has the totals.
 */
struct run {
    size_t parent;
    size_t rank_count;
    size_t call_count;
    int64_t first_ns; /* these two are NEVER_NS and -1 where no call has a time */
    int64_t last_ns;
    size_t depth;     /* of its shallowest file */
    uint32_t largest; /* communicator */
    bool has_ids;
};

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
    kept->depth = other->depth < kept->depth ? other->depth : kept->depth;
    kept->largest = other->largest > kept->largest ? other->largest : kept->largest;
}

static struct run run_of(const struct logged_rank *rank, size_t index)
{
    const struct logged_process *process = rank->process;
    struct run run = {.parent = index,
                      .rank_count = 1,
                      .call_count = rank->call_count,
                      .first_ns = process->first_ns,
                      .last_ns = process->last_ns};

    for (const char *next = process->path; *next; next++)
        run.depth += *next == '/';
    for (struct logged_communicator *own = NULL; (own = log_next_own(rank, own));) {
        run.largest = own->size > run.largest ? own->size : run.largest;
        run.has_ids = run.has_ids || own->id >= 0;
    }
    return run;
}

/* `holders` has the first rank  with each key. */
static bool join_by(struct map *holders, const void *key, size_t key_bytes, struct run *runs,
                    size_t index)
{
    uint32_t holder;

    if (!map_get_index(holders, key, key_bytes, &holder))
        return map_set_index(holders, key, key_bytes, index);
    join(runs, holder, index);
    return true;
}

static bool find_runs(const struct call_log *log, struct run *runs)
{
    struct map holders = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < log->rank_count; i++) {
        const char *path = log->ranks[i].process->path;
        const char *slash = strrchr(path, '/');

        runs[i] = run_of(&log->ranks[i], i);
        ok =
            runs[i].has_ids || join_by(&holders, path, slash ? (size_t)(slash - path) : 0, runs, i);
        for (struct logged_communicator *own = NULL; (own = log_next_own(&log->ranks[i], own));)
            ok = ok && (own->id < 0 || join_by(&holders, &own->id, sizeof own->id, runs, i));
    }
    map_clear(&holders);
    return ok;
}

static bool overlap(const struct run *a, const struct run *b)
{
    return a->last_ns >= 0 && b->last_ns >= 0 && a->first_ns - SHORTEST_RESTART_NS < b->last_ns &&
           b->first_ns - SHORTEST_RESTART_NS < a->last_ns;
}

static bool is_whole(const struct run *run, uint32_t largest)
{
    return run->has_ids && run->rank_count >= largest;
}

static bool is_preferred(const struct run *run, const struct run *other, uint32_t largest)
{
    const bool have_calls = run->call_count > 0 && other->call_count > 0;

    if (have_calls && run->depth != other->depth)
        return run->depth < other->depth;
    if (have_calls && is_whole(run, largest) != is_whole(other, largest))
        return is_whole(run, largest);
    return run->call_count > other->call_count;
}

/* A rank whose init lines are missing shows only the communicators that it made calls on. */
static bool is_smaller(const struct run *run, const struct run *other)
{
    return run->largest < other->largest && (run->has_ids || !other->has_ids);
}

/* Parts of one job are unjoined where it has no communicator of all ranks, or ids are missing. */
static bool is_other_run(const struct call_log *log, const struct run *run, const struct run *kept,
                         bool is_world)
{
    /* Inspector shows no communicator that had no calls. */
    if (run == kept || (log->is_grouped && overlap(run, kept)))
        return false;
    if (is_smaller(run, kept) || is_smaller(kept, run))
        return true;
    if (!is_world && overlap(run, kept))
        return false;
    return is_whole(kept, kept->largest) || (is_world && run->has_ids && kept->has_ids) ||
           (run->depth > kept->depth && run->rank_count + kept->rank_count > kept->largest);
}

bool log_keep_one_run(struct call_log *log, uint32_t largest, bool is_world)
{
    struct run *runs = array_create(log->rank_count, sizeof *runs);
    const struct run *kept = NULL;
    size_t kept_count = 0;

    if (!runs || !find_runs(log, runs)) {
        free(runs);
        return false;
    }
    for (size_t i = 0; i < log->rank_count; i++) {
        if (!kept || is_preferred(root_of(runs, i), kept, largest))
            kept = root_of(runs, i);
    }
    for (size_t i = 0; i < log->rank_count; i++) {
        if (!is_other_run(log, root_of(runs, i), kept, is_world))
            log->ranks[kept_count++] = log->ranks[i];
        else if (!log->other_run_path)
            log->other_run_path = log->ranks[i].process->path;
    }
    log->rank_count = kept_count;
    free(runs);
    return true;
}

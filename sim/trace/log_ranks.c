/* How many ranks a log's job has, and what number each of those that it holds has there. */
#include "common/base/compare.h"
#include "sim/trace/log_steps.h"

#include <stdlib.h>
#include <string.h>

/* What the communicators and the hosts' names show of the job. */
struct extent {
    uint32_t largest;    /* communicator */
    uint32_t host_count; /* the most that any spans */
    uint32_t gpus;       /* the most that any host is seen to have */
    bool knows_gpus;     /* a communicator says so, and not only the ranks that are here */
    size_t named_hosts;
};

static int compare_by_gpu(const void *a, const void *b)
{
    const struct logged_rank *left = a;
    const struct logged_rank *right = b;
    const int by_host = strverscmp(left->process->host, right->process->host);

    if (by_host != 0 || left->gpu != right->gpu)
        return by_host != 0 ? by_host : compare_signed(left->gpu, right->gpu);
    if (left->process->label != right->process->label)
        return compare_signed(left->process->label, right->process->label);
    if (left->process->pid != right->process->pid)
        return compare_signed(left->process->pid, right->process->pid);
    if (left->process != right->process)
        return compare_signed((int64_t)left->process->first_record,
                              (int64_t)right->process->first_record);
    return compare_signed(left->owner, right->owner);
}

static int compare_by_place(const void *a, const void *b)
{
    const struct logged_rank *left = a;
    const struct logged_rank *right = b;

    if (left->host_order != right->host_order)
        return compare_signed(left->host_order, right->host_order);
    if (left->world_place != right->world_place)
        return compare_signed(left->world_place, right->world_place);
    return left->call_count != right->call_count
               ? compare_signed((int64_t)right->call_count, (int64_t)left->call_count)
               : compare_by_gpu(a, b);
}

static bool share_host(const struct logged_rank *a, const struct logged_rank *b)
{
    return strcmp(a->process->host, b->process->host) == 0;
}

/* The ranks must be sorted by GPU. */
static struct extent measure(const struct call_log *log)
{
    struct extent extent = {0};
    uint32_t gpus = 0;
    uint32_t namesakes = 0; /* ranks of one host name */
    uint32_t max_namesakes = 0;

    for (const struct logged_rank *rank = log->ranks; rank < log->ranks + log->rank_count; rank++) {
        const bool is_new_host = rank == log->ranks || !share_host(rank - 1, rank);

        extent.named_hosts += is_new_host;
        gpus = is_new_host ? 1 : gpus + (rank[-1].gpu != rank->gpu);
        namesakes = is_new_host ? 1 : namesakes + 1;
        max_namesakes = namesakes > max_namesakes ? namesakes : max_namesakes;
        extent.gpus = gpus > extent.gpus ? gpus : extent.gpus;
        for (struct logged_communicator *own = NULL; (own = log_next_own(rank, own));) {
            extent.largest = own->size > extent.largest ? own->size : extent.largest;
            extent.gpus = own->local_ranks > extent.gpus ? own->local_ranks : extent.gpus;
            extent.knows_gpus = extent.knows_gpus || own->local_ranks > 0;
            if (own->host_count > extent.host_count)
                extent.host_count = own->host_count;
        }
    }
    /* Each process may see only its own GPU. But containers on several hosts may share one name. */
    if (extent.named_hosts >= extent.host_count && max_namesakes > extent.gpus)
        extent.gpus = max_namesakes;
    return extent;
}

/* Two processes that had one GPU, one after the other, are the same rank before and after a
 * restart. */
static bool are_runs_of_one_rank(const struct logged_rank *a, const struct logged_rank *b)
{
    const struct logged_process *first = a->process;
    const struct logged_process *second = b->process;

    if (!share_host(a, b) || a->gpu != b->gpu || first->label != second->label)
        return false;
    return first->file == second->file &&
           (first->last_record < second->first_record || second->last_record < first->first_record);
}

/* A folder may hold a rank's log twice: gzipped and not, or also within the job's output. */
static bool are_copies(const struct logged_rank *a, const struct logged_rank *b)
{
    const struct logged_communicator *first = log_next_own(a, NULL);
    const struct logged_communicator *second = log_next_own(b, NULL);

    return share_host(a, b) && a->process->pid == b->process->pid && first->id >= 0 &&
           first->id == second->id && first->place == second->place && a->gpu == b->gpu &&
           a->process->file != b->process->file;
}

static bool have_one_place(const struct logged_rank *a, const struct logged_rank *b)
{
    return a->world_place == b->world_place;
}

/* Of neighbours that are the same rank, keeps the one with the most calls. */
static void keep_busiest(struct call_log *log,
                         bool (*are_same)(const struct logged_rank *, const struct logged_rank *))
{
    size_t last = 0;

    for (size_t i = 1; i < log->rank_count; i++) {
        if (!are_same(&log->ranks[last], &log->ranks[i]))
            log->ranks[++last] = log->ranks[i];
        else if (log->ranks[i].call_count > log->ranks[last].call_count)
            log->ranks[last] = log->ranks[i];
    }
    log->rank_count = last + 1;
}

static void drop_copies(const struct trace *trace)
{
    const size_t count = trace->log->rank_count;

    keep_busiest(trace->log, are_copies);
    if (trace->log->rank_count < count)
        notes_add(trace->notes, "%s: skipped %zu copies of ranks that are in several files",
                  trace->path, count - trace->log->rank_count);
}

/* Whether some communicator is known to have every GPU of every host, or none is known not to. */
static bool has_world(const struct call_log *log, const struct extent *extent)
{
    if (!extent->knows_gpus)
        return log->rank_count <= extent->largest;
    for (size_t i = 0; i < log->rank_count; i++) {
        for (struct logged_communicator *own = NULL; (own = log_next_own(&log->ranks[i], own));) {
            if (own->size == extent->largest && own->host_count >= extent->host_count &&
                (own->local_ranks == 0 || own->local_ranks == extent->gpus))
                return true;
        }
    }
    return false;
}

/* Frameworks need not make a communicator of all ranks. Then hosts and GPUs give their number. */
static bool count_ranks(struct trace *trace, const struct extent *extent, struct error *error)
{
    const struct call_log *log = trace->log;
    const uint64_t largest = extent->largest > 0 ? extent->largest : log->rank_count;
    const uint64_t hosts =
        extent->host_count > extent->named_hosts ? extent->host_count : extent->named_hosts;
    uint64_t count =
        hosts * extent->gpus > log->rank_count ? hosts * extent->gpus : log->rank_count;

    if (log->rank_count > largest && log->rank_count % largest == 0 && hosts == extent->named_hosts)
        count = log->rank_count;
    else if (extent->largest == 0 || has_world(log, extent))
        count = largest;
    count = (count + largest - 1) / largest * largest;
    if (count > TRACE_MAX_RANKS)
        return error_set(error, "too many ranks; the limit is %d", TRACE_MAX_RANKS);
    if (count > largest)
        notes_add(
            trace->notes,
            "%s has no communicator of all ranks: took the job to have %llu, by its processes "
            "and hosts",
            trace->path, (unsigned long long)count);
    trace->rank_count = extent->largest > 0 || count > 1 ? (uint32_t)count : 0;
    if (extent->knows_gpus || (log->rank_count == count && extent->named_hosts > 1))
        trace->gpus_per_host = extent->gpus;
    return true;
}

static bool find_world_places(const struct trace *trace)
{
    const struct call_log *log = trace->log;
    bool has_all = true;

    for (struct logged_rank *rank = log->ranks; rank < log->ranks + log->rank_count; rank++) {
        for (struct logged_communicator *own = NULL; (own = log_next_own(rank, own));) {
            if (own->size == trace->rank_count && rank->world_place < 0)
                rank->world_place = own->place;
        }
        has_all = has_all && rank->world_place >= 0;
    }
    return has_all;
}

/* A scenario's ranks fill host after host, while a launcher may deal them out in turn. */
static bool order_hosts(const struct trace *trace)
{
    struct call_log *log = trace->log;

    qsort(log->ranks, log->rank_count, sizeof *log->ranks, compare_by_gpu);
    for (size_t first = 0, end = 0; first < log->rank_count; first = end) {
        int64_t lowest = log->ranks[first].world_place;

        for (; end < log->rank_count && share_host(&log->ranks[first], &log->ranks[end]); end++)
            lowest = log->ranks[end].world_place < lowest ? log->ranks[end].world_place : lowest;
        if (end - first != trace->gpus_per_host)
            return false;
        for (size_t i = first; i < end; i++)
            log->ranks[i].host_order = lowest;
    }
    return true;
}

static void number_by_places(struct trace *trace)
{
    struct call_log *log = trace->log;

    qsort(log->ranks, log->rank_count, sizeof *log->ranks, compare_by_place);
    keep_busiest(log, have_one_place);

    const bool fills_hosts = log->rank_count == trace->rank_count && order_hosts(trace);

    for (size_t i = 0; !fills_hosts && i < log->rank_count; i++)
        log->ranks[i].host_order = 0;
    qsort(log->ranks, log->rank_count, sizeof *log->ranks, compare_by_place);
    for (size_t i = 0; i < log->rank_count; i++)
        log->ranks[i].number = (uint32_t)(fills_hosts ? (int64_t)i : log->ranks[i].world_place);
}

static void number_by_hosts(struct trace *trace, const struct extent *extent)
{
    struct call_log *log = trace->log;
    const bool has_all = log->rank_count >= trace->rank_count;
    uint64_t host_first = 0;
    uint64_t next = 0;
    size_t kept = 0;

    for (size_t i = 0; i < log->rank_count && (i == 0 || next < trace->rank_count); i++) {
        if (i > 0 && !has_all && !share_host(&log->ranks[i - 1], &log->ranks[i])) {
            host_first += extent->gpus;
            next = host_first > next && host_first < trace->rank_count ? host_first : next;
        }
        log->ranks[kept++].number = (uint32_t)next++;
    }
    if (log->rank_count > 1)
        notes_add(trace->notes,
                  "%s does not number all its ranks: took them in the order of their hosts' names "
                  "and their GPUs",
                  trace->path);
    log->rank_count = kept;
}

static void say_what_was_left_out(const struct trace *trace, size_t count)
{
    const char *path = trace->log->ranks->process->path;
    const char *other_path = trace->log->other_run_path;

    notes_add(trace->notes,
              "%s holds more than one run or job: read one, and left out %zu other ranks",
              trace->path, count);
    if (other_path && other_path != path)
        notes_add(trace->notes, "%s: skipped, since it is of another run or job than %s",
                  other_path, path);
}

bool log_number_ranks(struct trace *trace, struct error *error)
{
    struct call_log *log = trace->log;

    if (!log_list_ranks(trace))
        return error_no_memory(error);
    if (log->rank_count == 0)
        return true;
    qsort(log->ranks, log->rank_count, sizeof *log->ranks, compare_by_gpu);
    drop_copies(trace);

    struct extent extent = measure(log);
    const size_t listed_count = log->rank_count;

    if (extent.largest > 1 && !log_keep_one_run(log, extent.largest, has_world(log, &extent)))
        return error_no_memory(error);
    extent = measure(log);
    if (extent.largest > 1 && log->rank_count > extent.largest) {
        keep_busiest(log, are_runs_of_one_rank);
        extent = measure(log);
    }
    if (!count_ranks(trace, &extent, error))
        return false;
    if (find_world_places(trace))
        number_by_places(trace);
    else
        number_by_hosts(trace, &extent);
    if (log->rank_count < listed_count)
        say_what_was_left_out(trace, listed_count - log->rank_count);
    return true;
}

/* Makes each rank's calls of what a log holds: their order and times, batches, peers and sizes. */
#include "common/base/array.h"
#include "common/base/compare.h"
#include "common/base/units.h"
#include "model/topology/topology.h"
#include "sim/trace/interleave.h"
#include "sim/trace/log_steps.h"
#include "sim/trace/sends.h"

#include <stdlib.h>
#include <string.h>

/* NCCL may split a launch, so its count can skip. Only a share above this shows lines missing. */
#define MAX_UNLOGGED_SHARE 0.5

struct converter {
    struct trace *trace;
    const struct logged_process *process;
    struct trace_rank *rank;
    struct logged_call *calls; /* the rank's own */
    size_t count;
    size_t *marks; /* by peer, for sends and for receives: the scan that last met it */
    size_t mark_capacity;
    size_t scan_count;
};

/* Sends and receives that follow one another on a communicator, with no peer twice. */
struct scan {
    size_t end;
    size_t send_count;
};

static bool is_p2p(const struct logged_call *call)
{
    return call->operation == COLLECTIVE_SENDRECV || call->operation == OPERATION_RECEIVE;
}

static struct scan scan_peers(struct converter *converter, size_t first, uint32_t size)
{
    const struct logged_call *calls = converter->calls;
    struct scan scan = {first, 0};

    converter->scan_count++;
    for (; scan.end < converter->count && is_p2p(&calls[scan.end]) &&
           calls[scan.end].communicator == calls[first].communicator && calls[scan.end].peer < size;
         scan.end++) {
        const bool is_send = calls[scan.end].operation == COLLECTIVE_SENDRECV;
        size_t *mark = &converter->marks[2 * calls[scan.end].peer + is_send];

        if (*mark == converter->scan_count)
            break;
        *mark = converter->scan_count;
        scan.send_count += is_send;
    }
    return scan;
}

/*
 * The calls of a batch are logged with one launch's number. Where that number tells nothing, as
 * within one host, sends to most ranks in turn are still a batch: an all-to-all.
 */
static bool find_batch(struct converter *converter, size_t first, size_t *end, size_t *scanned)
{
    const struct logged_call *calls = converter->calls;
    const struct logged_communicator *communicator =
        &converter->process->communicators[calls[first].communicator];
    size_t send_count = calls[first].operation == COLLECTIVE_SENDRECV;

    for (*end = first + 1;
         communicator->launch_count > 1 && *end < converter->count && is_p2p(&calls[*end]) &&
         calls[*end].is_same_launch && calls[*end].communicator == calls[first].communicator;
         ++*end)
        send_count += calls[*end].operation == COLLECTIVE_SENDRECV;
    /* One launch may hold several all-to-alls. */
    const bool is_several = send_count > communicator->size && communicator->size > 2;

    if (((send_count > 1 || *end - first > 2) && !is_several) || first < *scanned)
        return true;
    if (!ARRAY_RESERVE(converter->marks, converter->mark_capacity, 2 * (size_t)communicator->size))
        return false;

    const struct scan scan = scan_peers(converter, first, communicator->size);

    *scanned = scan.end;
    if (2 * scan.send_count > communicator->size &&
        sends_make_alltoall(scan.send_count, scan.send_count == communicator->size))
        *end = is_several || scan.end > *end ? scan.end : *end;
    return true;
}

/* Without an init line: the one place that is never a peer, or else one beside the first peer. */
static bool guess_place(struct converter *converter, size_t first,
                        struct logged_communicator *communicator)
{
    const struct trace *trace = converter->trace;
    const uint32_t size = communicator->size > 0 ? communicator->size : TRACE_MAX_RANKS;
    const struct logged_call *start = &converter->calls[first];
    const uint32_t step = start->operation == COLLECTIVE_SENDRECV ? size - 1 : 1;

    notes_add(trace->notes,
              "%s has no init lines, so the places of those who send are guessed; log with "
              "NCCL_DEBUG_SUBSYS=INIT,COLL from the job's start",
              trace->path);
    communicator->place = trace_group_place(&trace->groups.items[communicator->group],
                                            trace->rank_count, converter->rank->number);
    if (communicator->place >= 0 && trace->log->rank_count == trace->rank_count)
        return true;
    communicator->place = communicator->size > 0 ? (start->peer + step) % size : 0;
    if (!ARRAY_RESERVE(converter->marks, converter->mark_capacity, 2 * (size_t)communicator->size))
        return false;
    scan_peers(converter, first, communicator->size);
    for (uint32_t i = 0; i < communicator->size; i++) {
        const size_t place = ((size_t)communicator->place + i) % size;

        if (converter->marks[2 * place] != converter->scan_count &&
            converter->marks[2 * place + 1] != converter->scan_count) {
            communicator->place = (int64_t)place;
            break;
        }
    }
    return true;
}

static struct trace_call call_of(struct trace_rank *rank, const struct logged_call *logged,
                                 const struct logged_communicator *communicator)
{
    const uint64_t parts = communicator->size > 0 ? communicator->size : 1;
    const int64_t time_ns = clock_later(logged->time_ns, 0);
    struct trace_call call = {
        .kind = logged->operation,
        .group = communicator->group,
        .bytes = logged->bytes,
        .buffer = logged->buffer,
        .sequence = logged->sequence,
        .times = {time_ns, time_ns, time_ns, logged->duration_us * MICROSECOND_NS}};

    if (is_p2p(logged)) {
        call.kind = COLLECTIVE_SENDRECV;
        call.is_receive = logged->operation == OPERATION_RECEIVE;
        call.distance = (int32_t)((logged->peer - communicator->place) * communicator->place_step *
                                  (call.is_receive ? -1 : 1));
        return call;
    }
    if (call.kind == COLLECTIVE_REDUCESCATTER || call.kind == COLLECTIVE_ALLTOALL)
        call.bytes *= parts;
    if (collective_has_root(call.kind) && logged->peer < communicator->size)
        call.distance = (int32_t)logged->peer;
    rank_count(rank, call.kind, call.bytes);
    if (call.kind == COLLECTIVE_ALLGATHER)
        call.bytes *= parts;
    return call;
}

static bool add_calls(struct converter *converter, struct error *error)
{
    struct trace_rank *rank = converter->rank;
    size_t dropped_count = 0;
    double dropped_bytes = 0;
    size_t scanned = 0;

    for (size_t i = 0, batch_end = 0; i < converter->count; i++) {
        const struct logged_call *logged = &converter->calls[i];
        struct logged_communicator *communicator =
            &converter->process->communicators[logged->communicator];
        const bool joins_previous = i < batch_end;

        if (logged->operation == OPERATION_UNMODELLED) {
            dropped_count++;
            dropped_bytes += (double)logged->bytes;
            continue;
        }
        if (is_p2p(logged) &&
            ((communicator->place < 0 && !guess_place(converter, i, communicator)) ||
             (!joins_previous && !find_batch(converter, i, &batch_end, &scanned))))
            return error_no_memory(error);

        struct trace_call call = call_of(rank, logged, communicator);

        call.joins_previous = joins_previous;
        if (!rank_add_call(rank, &call, error))
            return false;
    }
    if (dropped_count > 0)
        notes_add(&rank->notes,
                  "%s: dropped %zu gathers, scatters and the like, of %s for each rank", rank->path,
                  dropped_count, units_bytes(dropped_bytes).text);
    return true;
}

/* Makes the times count from the first call and never go back, if most calls have one. */
static void settle_times(struct converter *converter)
{
    const int64_t day_ns = 24 * 3600 * SECOND_NS;
    struct trace_rank *rank = converter->rank;
    int64_t last_ns = -1;
    int64_t now_ns = 0;
    size_t timed_count = 0;

    for (struct logged_call *call = converter->calls; call < converter->calls + converter->count;
         call++) {
        int64_t passed_ns = call->time_ns >= 0 && last_ns >= 0 ? call->time_ns - last_ns : 0;

        /* A time without a date starts again at midnight. */
        if (passed_ns < -day_ns / 2 && last_ns < day_ns)
            passed_ns += day_ns;
        timed_count += call->time_ns >= 0;
        last_ns = call->time_ns >= 0 ? call->time_ns : last_ns;
        now_ns += clock_earlier(clock_later(passed_ns, 0), TRACE_LONGEST_NS - now_ns);
        call->time_ns = now_ns;
    }
    rank->timing =
        2 * timed_count > converter->count && timed_count > 1 ? TIMING_CALLS : TIMING_NONE;
    rank->tick_ns = converter->trace->log->tick_ns;
    rank->whole.end_ns = now_ns + now_ns / (int64_t)(timed_count > 1 ? timed_count - 1 : 1);
}

static int compare_times(const void *a, const void *b)
{
    const struct logged_call *left = a;
    const struct logged_call *right = b;

    if (left->time_ns != right->time_ns)
        return compare_signed(left->time_ns, right->time_ns);
    return compare_unsigned(left->index, right->index);
}

static int compare_communicators(const void *a, const void *b)
{
    const struct logged_call *left = a;
    const struct logged_call *right = b;

    if (left->communicator != right->communicator)
        return left->communicator - right->communicator;
    if (is_p2p(left) != is_p2p(right))
        return is_p2p(left) - is_p2p(right);
    return compare_unsigned(left->index, right->index);
}

/* Inspector's plain records have only the time at which they were written, in bunches. */
static bool add_bunched_calls(struct converter *converter, struct error *error)
{
    struct trace_rank *rank = converter->rank;

    notes_add(&rank->notes,
              "%s does not say when calls started, so their order and times are rough; set "
              "NCCL_INSPECTOR_DUMP_VERBOSE=1",
              rank->path);
    qsort(converter->calls, converter->count, sizeof *converter->calls, compare_communicators);
    return add_calls(converter, error) && (rank_interleave(rank) || error_no_memory(error));
}

/* A full ring has lost its communicator's earlier calls, so only what follows is whole. */
static void cut_to_rings(struct converter *converter)
{
    const struct logged_communicator *communicators = converter->process->communicators;
    bool is_seen[LOG_MAX_COMMUNICATORS] = {0};
    size_t first = 0;

    for (size_t i = 0; i < converter->count; i++) {
        const struct logged_call *call = &converter->calls[i];

        if (!is_seen[call->communicator] && call->sequence > 1 &&
            communicators[call->communicator].call_count == INSPECTOR_RING_CALLS)
            first = i;
        is_seen[call->communicator] = true;
    }
    if (first > 0)
        notes_add(&converter->rank->notes,
                  "%s: left out %zu calls from before all that a full ring of Inspector's holds",
                  converter->rank->path, first);
    converter->count -= first;
    memmove(converter->calls, converter->calls + first,
            converter->count * sizeof *converter->calls);
}

static bool add_timed_calls(struct converter *converter, struct error *error)
{
    if (converter->trace->log->is_grouped) {
        qsort(converter->calls, converter->count, sizeof *converter->calls, compare_times);
        cut_to_rings(converter);
    }
    settle_times(converter);
    return add_calls(converter, error);
}

static void say_what_is_unlogged(const struct converter *converter, uint32_t owner)
{
    const struct logged_process *process = converter->process;
    const bool is_folded = converter->trace->log->ray_folded_count > 0;
    double logged = 0;
    double unlogged = 0;
    double bytes = 0;

    for (size_t i = 0; i < process->communicator_count; i++) {
        if (process->communicators[i].owner != owner)
            continue;
        logged += (double)process->communicators[i].launch_count;
        unlogged += (double)process->communicators[i].unlogged_count;
    }
    for (size_t i = 0; i < converter->count; i++)
        bytes += (double)converter->calls[i].bytes * unlogged / logged;
    if (unlogged > (is_folded ? 0 : MAX_UNLOGGED_SHARE * logged))
        notes_add(&converter->rank->notes,
                  "%s has lines for %.0f of the %.0f calls that opCount shows. The other %.0f are "
                  "left out: at the sizes logged, %s, or %s at %s%s",
                  converter->rank->path, logged, logged + unlogged, unlogged,
                  units_bytes(bytes).text, units_time(8 * bytes / TOPOLOGY_ASSUMED_BPS).text,
                  units_rate(TOPOLOGY_ASSUMED_BPS).text,
                  is_folded ? "" : ". NCCL does not log a CUDA graph's replays");
}

static bool add_rank(struct converter *converter, const struct logged_rank *logged,
                     struct error *error)
{
    struct logged_process *process = logged->process;
    struct trace_rank *rank = trace_add_rank(converter->trace, converter->trace->path, error);

    if (!rank)
        return false;
    rank->number = logged->number;
    converter->rank = rank;
    converter->process = process;
    converter->count = 0;
    converter->calls = array_create(logged->call_count, sizeof *converter->calls);
    if (!converter->calls)
        return error_no_memory(error);
    for (size_t i = 0; i < process->call_count; i++) {
        if (process->communicators[process->calls[i].communicator].owner == logged->owner)
            converter->calls[converter->count++] = process->calls[i];
    }
    if (converter->count == process->call_count) {
        free(process->calls);
        process->calls = NULL;
    }

    const bool ok = (converter->trace->log->lacks_start_times ? add_bunched_calls
                                                              : add_timed_calls)(converter, error);

    say_what_is_unlogged(converter, logged->owner);
    free(converter->calls);
    return ok;
}

static void say_what_is_lost(const struct trace *trace)
{
    const struct call_log *log = trace->log;

    if (log->broken_count > 0)
        notes_add(trace->notes, "%s: dropped %zu calls whose lines are cut off or garbled",
                  trace->path, log->broken_count);
    if (log->ray_folded_count > 0)
        notes_add(trace->notes,
                  "%s: Ray has folded lines (\"[repeated Nx across cluster]\"), so calls and ranks "
                  "are missing; set RAY_DEDUP_LOGS=0, or NCCL_DEBUG_FILE",
                  trace->path);
    if (log->unlogged_count > 0)
        notes_add(
            trace->notes,
            "%s lacks %llu calls beside its %zu, by their sequence numbers: Inspector skips "
            "those under NCCL_INSPECTOR_DUMP_MIN_SIZE_BYTES, and those that overflow its ring",
            trace->path, (unsigned long long)log->unlogged_count, log->call_count);
    if (log->call_count == 0)
        notes_add(trace->notes, "%s logs no calls%s", trace->path, trace->format->advice);
}

bool log_add_calls(struct trace *trace, struct error *error)
{
    const struct call_log *log = trace->log;
    struct converter converter = {.trace = trace};
    bool ok = true;

    say_what_is_lost(trace);
    for (size_t i = 0; ok && i < log->rank_count; i++)
        ok = log->ranks[i].call_count == 0 || add_rank(&converter, &log->ranks[i], error);
    free(converter.marks);
    return ok;
}

#include "sim/trace/sends.h"

#include "common/base/array.h"

#include <stdlib.h>

/* Halfway round, both ways are as short, and the two directions of a pair must stay apart. */
static int64_t shorter_way(int64_t distance, int64_t size)
{
    if (2 * llabs(distance) <= size || llabs(distance) >= size)
        return distance;
    return distance > 0 ? distance - size : distance + size;
}

int64_t call_shift(const struct trace *trace, const struct trace_call *call)
{
    return shorter_way((int64_t)call->distance * trace->groups.items[call->group].stride,
                       trace->rank_count);
}

bool shifts_tally(struct map *shifts, const struct trace *trace, const struct trace_rank *rank)
{
    for (size_t i = 0; i < rank->call_count; i++) {
        const struct trace_call *call = &rank->calls[i];

        if (call->kind != COLLECTIVE_SENDRECV)
            continue;

        const int64_t key = call_shift(trace, call);
        struct shift *shift = map_get_or_add(shifts, &key, sizeof key, sizeof *shift);

        if (!shift)
            return false;
        shift->counts[call->is_receive]++;
        shift->bytes[call->is_receive] += call->bytes;
        shift->wrap_count += call->wraps;
    }
    return true;
}

/* A send and its receive are one collective, and a receive with no send like it stands for one. */
static bool count_sends(const struct trace *trace, struct trace_rank *rank)
{
    struct map shifts = {0};
    const bool ok = shifts_tally(&shifts, trace, rank);
    const struct shift *shift;

    MAP_FOR_EACH(shift, &shifts) {
        const bool has_more_receives = shift->counts[true] > shift->counts[false];

        rank->counts[COLLECTIVE_SENDRECV] += shift->counts[has_more_receives];
        rank->bytes[COLLECTIVE_SENDRECV] += shift->bytes[has_more_receives];
    }
    map_free_values(&shifts);
    return ok;
}

/* Where the job's size is unknown, a set reaches as far as the rank's farthest peer. */
static uint32_t farthest_reach(const struct trace_rank *rank)
{
    uint32_t reach = 0;

    for (size_t i = 0; i < rank->call_count; i++) {
        const uint32_t distance = (uint32_t)abs(rank->calls[i].distance);

        reach = distance > reach ? distance : reach;
    }
    return reach + 1;
}

static size_t batch_end(const struct trace_rank *rank, size_t first)
{
    size_t end = first + 1;

    while (end < rank->call_count && rank->calls[end].joins_previous &&
           rank->calls[end].group == rank->calls[first].group)
        end++;
    return end;
}

/* A rank may have nothing for some of those that it receives from, so both ways count. */
static bool is_alltoall(const struct trace_call *calls, size_t count)
{
    /* A batch may send one neighbour several tensors, so count peers, as far as it matters. */
    int32_t others[3];
    size_t other_count = 0;
    bool sends_to_itself = false;
    bool sends_to_others = false;

    for (const struct trace_call *call = calls; call < calls + count; call++) {
        const int32_t peer = call->is_receive ? -call->distance : call->distance;
        size_t known = 0;

        if (call->kind != COLLECTIVE_SENDRECV)
            continue;
        while (known < other_count && others[known] != peer)
            known++;
        if (peer != 0 && known == other_count && other_count < COUNT_OF(others))
            others[other_count++] = peer;
        sends_to_itself = sends_to_itself || (!call->is_receive && peer == 0);
        sends_to_others = sends_to_others || (!call->is_receive && peer != 0);
    }
    return (sends_to_others || other_count == COUNT_OF(others)) &&
           sends_make_alltoall(other_count, sends_to_itself);
}

static bool all_go_one_way(const struct trace_call *calls, size_t count, bool is_receive)
{
    for (const struct trace_call *call = calls; call < calls + count; call++) {
        if (call->is_receive != is_receive && call->distance != 0)
            return false;
    }
    return true;
}

/* The root of a gather keeps what it receives as its splits, for senders that are not traced. */
static bool fold_batch(struct trace_rank *rank, size_t first, size_t end, uint32_t size,
                       bool has_receives, struct trace_call *alltoall, struct error *error)
{
    const size_t first_split = rank->split_count;
    uint64_t input_bytes = 0;
    bool sends_to_itself = false;
    const bool is_gather = all_go_one_way(rank->calls + first, end - first, true);
    const bool is_scatter = has_receives && all_go_one_way(rank->calls + first, end - first, false);

    *alltoall = (struct trace_call){.group = rank->calls[first].group,
                                    .times = rank->calls[first].times,
                                    .is_receive = is_gather,
                                    .is_one_way = is_gather || is_scatter};
    for (const struct trace_call *call = rank->calls + first; call < rank->calls + end; call++) {
        /* Inspector times each send and receive on its own. */
        alltoall->times.shortest_ns =
            clock_later(alltoall->times.shortest_ns, call->times.shortest_ns);
        if (call->is_receive != is_gather)
            continue;
        input_bytes += call->bytes;
        sends_to_itself = sends_to_itself || call->distance == 0;
        if (!rank_add_split(rank, call->distance, call->bytes, error))
            return false;
    }
    rank_split_alltoall(rank, alltoall, first_split, size);
    /* A rank that copies its own part itself has that part in its buffer all the same. */
    rank_count(rank, COLLECTIVE_ALLTOALL, sends_to_itself ? input_bytes : alltoall->bytes);
    return true;
}

/* Moves the steps' bounds along with the calls, of which `kept` came before the one at `next`. */
static void follow_steps(struct trace_rank *rank, size_t *bound, size_t next, size_t kept)
{
    for (; *bound < 2 * rank->step_count; ++*bound) {
        struct trace_span *step = &rank->steps[*bound / 2];
        const bool is_end = *bound % 2;

        /* Between a step's two bounds, `count` is where it used to end. */
        if ((is_end ? step->count : step->first) > next)
            return;
        step->count = is_end ? kept - step->first : step->first + step->count;
        step->first = is_end ? step->first : kept;
    }
}

/* A pipeline's batch sends one way and receives the other; a ring's passes on what comes. */
static bool passes_on(const struct trace_call *calls, size_t count, const struct trace_call *call)
{
    /* Both ways round, with a few tensors each. */
    const size_t longest_batch = 16;

    for (size_t i = 0; count <= longest_batch && i < count; i++) {
        if (calls[i].is_receive != call->is_receive && calls[i].distance == call->distance)
            return true;
    }
    return false;
}

bool trace_has_an_end(const struct trace *trace)
{
    return trace->ranks->number == 0 ||
           trace->ranks[trace->traced_count - 1].number + 1 == trace->rank_count;
}

bool rank_join_sends(const struct trace *trace, struct trace_rank *rank, struct error *error)
{
    const uint32_t reach = farthest_reach(rank);
    size_t kept = 0;
    size_t bound = 0;
    bool has_receives = false; /* else the file may be one that was filtered for its sends */

    for (size_t i = 0; i < rank->call_count; i++)
        has_receives = has_receives || rank->calls[i].is_receive;
    for (size_t first = 0, end; first < rank->call_count; first = end) {
        const uint32_t known_size =
            trace_set_size(&trace->groups.items[rank->calls[first].group], trace->rank_count);
        const uint32_t size = known_size > 0 ? known_size : reach;
        struct trace_call call;

        end = batch_end(rank, first);
        follow_steps(rank, &bound, first, kept);
        if (is_alltoall(rank->calls + first, end - first)) {
            if (!fold_batch(rank, first, end, size, has_receives, &call, error))
                return false;
            rank->calls[kept++] = call;
            continue;
        }
        for (size_t i = first; i < end && !trace_has_an_end(trace); i++)
            rank->calls[i].wraps = passes_on(rank->calls + first, end - first, &rank->calls[i]);
        for (size_t i = first; i < end; i++) {
            call = rank->calls[i];
            if (call.kind == COLLECTIVE_SENDRECV)
                call.distance = (int32_t)shorter_way(call.distance, size);
            call.wraps = call.wraps || call.distance != rank->calls[i].distance;
            if (call.kind != COLLECTIVE_SENDRECV || call.distance != 0)
                rank->calls[kept++] = call;
        }
    }
    follow_steps(rank, &bound, rank->call_count, kept);
    rank->call_count = kept;
    return count_sends(trace, rank) || error_no_memory(error);
}

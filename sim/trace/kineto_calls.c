/*
 * On the CPU, the events of one collective nest on one thread: operator, record_param_comms,
 * annotation, launch. The launch and its kernel share a correlation number. Each release of PyTorch
 * leaves out some of these, and puts sizes and groups on different ones.
 */
#include "common/base/compare.h"
#include "common/base/map.h"
#include "sim/trace/kineto.h"

#include <stdlib.h>

/* An outer event comes before those inside it. */
static int compare_times(const void *a, const void *b)
{
    const struct kineto_call *left = a;
    const struct kineto_call *right = b;

    if (left->issued_ns != right->issued_ns)
        return compare_signed(left->issued_ns, right->issued_ns);
    if (left->returned_ns != right->returned_ns)
        return compare_signed(right->returned_ns, left->returned_ns);
    return compare_signed(left->start_ns, right->start_ns);
}

static int compare_threads(const void *a, const void *b)
{
    const uint32_t left = (uint32_t)((const struct kineto_call *)a)->thread;
    const uint32_t right = (uint32_t)((const struct kineto_call *)b)->thread;

    return left != right ? compare_signed(left, right) : compare_times(a, b);
}

static int compare_launches(const void *a, const void *b)
{
    return compare_signed(((const struct kineto_launch *)a)->correlation,
                          ((const struct kineto_launch *)b)->correlation);
}

static void sort(struct kineto_calls *calls, int (*order)(const void *, const void *))
{
    if (calls->count > 0)
        qsort(calls->items, calls->count, sizeof *calls->items, order);
}

/* Fills in what the call lacks from another event of the same collective. */
static void learn(struct kineto_call *call, const struct kineto_call *other)
{
    if (call->role == KINETO_WRAPPER)
        call->role = other->role;
    /* A coalesced call is recorded with its first tensor's type or size, but annotated with all. */
    if (!call->is_sized || other->lists_tensors) {
        call->is_sized = other->is_sized;
        call->input_bytes = other->input_bytes;
    }
    if (!call->has_group && other->has_group) {
        call->has_group = true;
        call->is_group_placed = other->is_group_placed;
        call->group = other->group;
        call->has_cut_splits = other->has_cut_splits;
        call->first_split = other->first_split;
        call->split_count = other->split_count;
    }
    if (call->places[0] < 0) {
        call->places[0] = other->places[0];
        call->places[1] = other->places[1];
    }
    call->peer = call->peer >= 0 ? call->peer : other->peer;
    call->root = call->root >= 0 ? call->root : other->root;
}

static bool is_inside(const struct kineto_call *inner, const struct kineto_call *outer)
{
    return inner->thread == outer->thread && inner->issued_ns < outer->returned_ns &&
           inner->returned_ns <= outer->returned_ns + MICROSECOND_NS;
}

static void merge_nested(struct kineto_calls *calls)
{
    size_t kept = 0;

    sort(calls, compare_threads);
    for (size_t i = 0; i < calls->count; i++) {
        const struct kineto_call *call = &calls->items[i];
        struct kineto_call *outer = kept > 0 ? &calls->items[kept - 1] : NULL;

        if (outer && is_inside(call, outer) && outer->role != KINETO_UNNAMED) {
            /* A barrier is recorded as the all-reduce that carries it, annotated as a barrier. */
            outer->role = call->role == KINETO_UNMODELLED ? call->role : outer->role;
            learn(outer, call);
            outer->external_ids[1] = call->external_ids[1];
        } else {
            calls->items[kept++] = *call;
        }
    }
    calls->count = kept;
}

/* The last call on the launch's thread that was issued no later than it, or NULL. */
static struct kineto_call *call_before(const struct kineto_calls *calls,
                                       const struct kineto_launch *launch)
{
    const struct kineto_call key = {
        .thread = launch->thread, .issued_ns = launch->time_ns, .returned_ns = -1};
    size_t low = 0;

    for (size_t high = calls->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (compare_threads(&calls->items[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && (uint32_t)calls->items[low - 1].thread == launch->thread
               ? &calls->items[low - 1]
               : NULL;
}

static void give_kernel(struct kineto_call *call, const struct kineto_call *kernel)
{
    call->start_ns =
        call->has_kernel ? clock_earlier(call->start_ns, kernel->start_ns) : kernel->start_ns;
    call->end_ns = clock_later(call->end_ns, kernel->end_ns);
    call->stream = kernel->stream;
    call->has_kernel = true;
}

/* Calls in a batch launch nothing; one kernel, launched at its end, serves them all. */
static void share_with_batch(const struct kineto_calls *calls, struct kineto_call *last,
                             const struct kineto_call *kernel)
{
    const int64_t longest_batch_ns = 5 * MILLISECOND_NS;

    for (struct kineto_call *call = last; call-- > calls->items;) {
        if (call->has_kernel || call->thread != last->thread ||
            last->issued_ns - call->returned_ns > longest_batch_ns)
            break;
        give_kernel(call, kernel);
        call->serves_batch = true;
        last->serves_batch = last->serves_batch || call->role != KINETO_UNNAMED;
    }
}

/* Also sets the kernel's time of issue, where its launch is known. */
static struct kineto_call *find_call(const struct kineto *kineto, const struct map *by_external_id,
                                     struct kineto_call *kernel)
{
    const struct kineto_launch key = {.correlation = (uint32_t)kernel->correlation};
    const struct kineto_launch *launch =
        kineto->launch_count > 0 && kernel->correlation >= 0
            ? bsearch(&key, kineto->launches, kineto->launch_count, sizeof key, compare_launches)
            : NULL;

    if (!launch) {
        struct kineto_call *call = map_get(by_external_id, kernel->external_ids, sizeof(int64_t));

        return call && call->issued_ns <= kernel->start_ns ? call : NULL;
    }

    struct kineto_call *call = call_before(&kineto->calls, launch);

    kernel->issued_ns = launch->time_ns;
    if (!call || (launch->time_ns > call->returned_ns && call->has_kernel))
        return NULL;
    if (launch->time_ns > call->returned_ns || call->role == KINETO_UNNAMED)
        share_with_batch(&kineto->calls, call, kernel);
    return call;
}

static bool index_external_ids(const struct kineto_calls *calls, struct map *by_external_id)
{
    for (size_t i = 0; i < 2 * calls->count; i++) {
        struct kineto_call *call = &calls->items[i / 2];
        const int64_t *id = &call->external_ids[i % 2];

        if (*id > 0 && !map_get(by_external_id, id, sizeof *id) &&
            !map_put(by_external_id, id, sizeof *id, call))
            return false;
    }
    return true;
}

/* Leaves in `kernels` those that no call launched. */
static bool match_kernels(struct kineto *kineto)
{
    struct kineto_calls *kernels = &kineto->kernels;
    struct map by_external_id = {0};
    const bool ok = index_external_ids(&kineto->calls, &by_external_id);
    size_t kept = 0;

    if (kineto->launch_count > 0)
        qsort(kineto->launches, kineto->launch_count, sizeof *kineto->launches, compare_launches);
    sort(kernels, compare_times);
    for (size_t i = 0; ok && i < kernels->count; i++) {
        struct kineto_call *kernel = &kernels->items[i];
        struct kineto_call *call = find_call(kineto, &by_external_id, kernel);

        if (call) {
            learn(call, kernel);
            give_kernel(call, kernel);
        } else {
            kernels->items[kept++] = *kernel;
        }
    }
    kernels->count = kept;
    map_clear(&by_external_id);
    return ok;
}

/* Where nothing links kernels to calls, take them to be in the same order, or trust the kernels. */
static void match_in_order(struct kineto_calls *calls, struct kineto_calls *kernels)
{
    if (calls->count != kernels->count) {
        if (kernels->items[0].role != KINETO_UNNAMED)
            calls->count = 0;
        return;
    }
    for (size_t i = 0; i < calls->count; i++) {
        learn(&calls->items[i], &kernels->items[i]);
        give_kernel(&calls->items[i], &kernels->items[i]);
    }
    kernels->count = 0;
}

bool kineto_join_calls(struct kineto *kineto, struct error *error)
{
    struct kineto_calls *kernels = &kineto->kernels;
    const size_t kernel_count = kernels->count;

    merge_nested(&kineto->calls);
    if (!match_kernels(kineto))
        return error_no_memory(error);
    sort(&kineto->calls, compare_times);
    if (kernel_count > 0 && kernels->count == kernel_count)
        match_in_order(&kineto->calls, kernels);
    for (size_t i = 0; i < kernels->count; i++) {
        if (!kineto_add_call(&kineto->calls, &kernels->items[i], error))
            return false;
    }
    sort(&kineto->calls, compare_times);
    return true;
}

/* Reads a PyTorch profiler trace, and makes a rank of the calls in it. */
#include "common/base/array.h"
#include "common/base/compare.h"
#include "sim/trace/kineto.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A GPU that its CPU cannot keep fed idles between kernels, but seldom for this long. */
#define LONGEST_LAUNCH_GAP_NS (200 * MICROSECOND_NS)

/* A step with no calls that is under this share of the longest was cut short by the profiler. */
#define MIN_STEP_SHARE 0.02

/* How many calls lack something, which is then assumed. */
struct guesses {
    size_t kernels;
    size_t groups;
    size_t peers;
    size_t splits;
};

static bool recognise_kineto(const struct source *source)
{
    const char *start = source->bytes + strspn(source->bytes, " \t\r\n");
    const char *next = *start ? start + 1 + strspn(start + 1, " \t\r\n") : start;

    if (*start == '[')
        return *next == '{' || *next == '[' || *next == ']';
    if (*start != '{' || (*next != '"' && *next != '}'))
        return false;
    /* A scenario may be written as JSON, and so may the lines of a container's log. */
    return source_has_text(source, "\"traceEvents\"") ||
           (!source_has_text(source, "\"fabric\"") && !source_has_text(source, " NCCL INFO "));
}

static int compare_spans(const void *a, const void *b)
{
    const struct kineto_span *left = a;
    const struct kineto_span *right = b;

    return compare_signed(left->start_ns, right->start_ns);
}

/* Sorts them, and joins those that overlap by more than a clock's rounding. */
static void tidy_spans(struct kineto_spans *spans)
{
    struct kineto_span *items = spans->items;
    size_t last = 0;

    if (spans->count == 0)
        return;
    qsort(items, spans->count, sizeof *items, compare_spans);
    for (size_t i = 1; i < spans->count; i++) {
        if (items[i].start_ns + MICROSECOND_NS < items[last].end_ns)
            items[last].end_ns = clock_later(items[last].end_ns, items[i].end_ns);
        else
            items[++last] = items[i];
    }
    spans->count = last + 1;
}

/* When the GPU stopped computing to wait for the kernel, or NEVER_NS if it did not. */
static int64_t stalled_since_ns(const struct kineto_spans *compute, const struct kineto_call *call)
{
    size_t started = 0;

    for (size_t high = compute->count; started < high;) {
        const size_t middle = started + (high - started) / 2;

        if (compute->items[middle].start_ns + MICROSECOND_NS < call->end_ns)
            started = middle + 1;
        else
            high = middle;
    }

    const int64_t idle_ns =
        clock_later(started > 0 ? compute->items[started - 1].end_ns : 0, call->start_ns);
    const int64_t min_ns =
        clock_earlier(LONGEST_LAUNCH_GAP_NS, (call->end_ns - call->start_ns) / 2);

    return call->end_ns - idle_ns >= min_ns ? idle_ns : NEVER_NS;
}

/* From the sender's place to the receiver's. One that is unknown is taken for the next rank. */
static int32_t distance_of(const struct kineto *kineto, const struct kineto_call *call,
                           const struct trace_group *group, struct guesses *guesses)
{
    const struct trace_rank *rank = kineto->rank;
    int64_t own = call->places[0];
    int64_t peer = call->places[1];

    if (own < 0) {
        own = trace_group_place(group, rank->job_ranks, rank->number);
        peer = call->peer < TRACE_MAX_RANKS ? trace_group_place(group, rank->job_ranks, call->peer)
                                            : -1;
    }
    if (own >= 0 && peer >= 0)
        return (int32_t)(call->role == KINETO_RECEIVE ? own - peer : peer - own);
    guesses->peers++;
    return 1;
}

/* The file has the rows that go to each place. */
static bool add_splits(struct kineto *kineto, const struct kineto_call *event,
                       struct trace_call *call, struct error *error)
{
    struct trace_rank *rank = kineto->rank;
    const uint32_t *rows = kineto->splits.items + event->first_split;
    const int64_t own =
        trace_group_place(&kineto->trace->groups.items[call->group], rank->job_ranks, rank->number);
    const size_t first = rank->split_count;
    bool is_even = true;
    double row_count = 0;

    for (size_t place = 0; place < event->split_count; place++) {
        row_count += rows[place];
        is_even = is_even && rows[place] == rows[0];
    }
    if (own < 0 || is_even)
        return true;
    for (size_t place = 0; place < event->split_count; place++) {
        if (!rank_add_split(rank, (int64_t)place - own,
                            (uint64_t)llround((double)call->bytes * rows[place] / row_count),
                            error))
            return false;
    }
    rank_split_alltoall(rank, call, first, (uint32_t)event->split_count);
    return true;
}

static struct trace_times times_of(const struct kineto *kineto, const struct kineto_call *event)
{
    if (!event->has_kernel)
        return (struct trace_times){event->issued_ns, event->issued_ns, event->issued_ns, 0};
    return (struct trace_times){event->start_ns, event->end_ns,
                                stalled_since_ns(&kineto->compute, event),
                                event->end_ns - event->start_ns};
}

static bool add_call(struct kineto *kineto, const struct kineto_call *event,
                     struct guesses *guesses, struct error *error)
{
    struct trace_rank *rank = kineto->rank;
    const struct trace_call *last = rank->call_count ? &rank->calls[rank->call_count - 1] : NULL;
    const bool is_receive = event->role == KINETO_RECEIVE;
    struct trace_call call = {.kind = (uint8_t)(is_receive ? COLLECTIVE_SENDRECV : event->role),
                              .is_receive = is_receive,
                              .bytes = event->input_bytes,
                              .times = times_of(kineto, event)};

    if (!kineto_find_group(kineto, event, &call.group, error))
        return false;

    const struct trace_group *group = &kineto->trace->groups.items[call.group];
    const uint32_t size = trace_set_size(group, rank->job_ranks);

    guesses->kernels += !event->has_kernel;
    guesses->groups += event->group.size == 0;
    guesses->splits += event->has_cut_splits;
    if (call.kind == COLLECTIVE_SENDRECV) {
        call.distance = distance_of(kineto, event, group, guesses);
        call.joins_previous = last && last->kind == COLLECTIVE_SENDRECV && event->has_kernel &&
                              last->times.start_ns == call.times.start_ns;
    } else {
        rank_count(rank, call.kind, call.bytes);
    }
    if (collective_has_root(call.kind) && event->root > 0 && event->root < size)
        call.distance = (int32_t)event->root;
    if (call.kind == COLLECTIVE_ALLGATHER) {
        call.is_one_part = size == 0;
        call.bytes = (uint64_t)fmin((double)call.bytes * fmax(size, 1), TRACE_MAX_BYTES);
    }
    return (call.kind != COLLECTIVE_ALLTOALL || event->split_count == 0 ||
            add_splits(kineto, event, &call, error)) &&
           rank_add_call(rank, &call, error);
}

static void say_guesses(struct trace_rank *rank, const struct guesses *guesses)
{
    if (guesses->kernels > 0)
        notes_add(&rank->notes, "%s: %zu collectives have no NCCL kernel: assumed that they block",
                  rank->path, guesses->kernels);
    if (guesses->groups > 0)
        notes_add(&rank->notes, "%s: %zu collectives name no group: assumed all ranks", rank->path,
                  guesses->groups);
    if (guesses->peers > 0)
        notes_add(
            &rank->notes,
            "%s: %zu sends and receives name no peer: assumed that each rank sends to the next",
            rank->path, guesses->peers);
    if (guesses->splits > 0)
        notes_add(&rank->notes,
                  "%s: the profiler cut short the splits of %zu all-to-alls: assumed even ones",
                  rank->path, guesses->splits);
}

/* Leaves the file's `calls` with an entry for each of the rank's. */
static bool add_calls(struct kineto *kineto, struct error *error)
{
    struct kineto_calls *calls = &kineto->calls;
    struct guesses guesses = {0};

    for (size_t i = 0; i < calls->count; i++) {
        const struct kineto_call call = calls->items[i];
        const int64_t kernel_ns = call.has_kernel ? call.end_ns - call.start_ns : 0;

        if (call.role == KINETO_UNMODELLED)
            kineto_omit(kineto, OMITTED_KIND, kernel_ns);
        else if (call.role >= COLLECTIVE_KINDS && call.role != KINETO_RECEIVE && call.has_kernel &&
                 !call.serves_batch)
            kineto_omit(kineto, OMITTED_UNNAMED, kernel_ns);
        if (call.role >= COLLECTIVE_KINDS && call.role != KINETO_RECEIVE)
            continue;
        if (!call.is_sized)
            kineto_omit(kineto, OMITTED_UNSIZED, kernel_ns);
        calls->items[kineto->rank->call_count] = call;
        if (!add_call(kineto, &call, &guesses, error))
            return false;
    }
    calls->count = kineto->rank->call_count;
    say_guesses(kineto->rank, &guesses);
    kineto_say_omissions(kineto);
    return true;
}

/* The steps that the profiler marked, if any holds a call. One that holds none is a microbatch. */
static bool list_steps(const struct kineto *kineto)
{
    const struct kineto_calls *calls = &kineto->calls;
    const struct kineto_span *spans = kineto->steps.items;
    struct trace_rank *rank = kineto->rank;
    int64_t longest_ns = 0;
    size_t inside_count = 0;
    bool overruns = false;
    size_t next = 0;

    rank->steps = array_create(kineto->steps.count, sizeof *rank->steps);
    if (!rank->steps)
        return false;
    for (size_t i = 0; i < kineto->steps.count; i++)
        longest_ns = clock_later(longest_ns, spans[i].end_ns - spans[i].start_ns);
    for (size_t i = 0; i < kineto->steps.count; i++) {
        while (next < calls->count && calls->items[next].issued_ns < spans[i].start_ns)
            next++;

        struct trace_span step = {spans[i].start_ns, spans[i].end_ns, next, 0};

        for (; next < calls->count && calls->items[next].issued_ns < step.end_ns; next++)
            step.count++;
        inside_count += step.count;
        /* A call between two steps, as by an optimiser outside them, belongs to the first. */
        for (; i + 1 < kineto->steps.count && next < calls->count &&
               calls->items[next].issued_ns < spans[i + 1].start_ns;
             next++) {
            overruns = true;
            step.count++;
            step.end_ns = spans[i + 1].start_ns;
        }
        if (step.count > 0 ||
            (double)(step.end_ns - step.start_ns) > MIN_STEP_SHARE * (double)longest_ns)
            rank->steps[rank->step_count++] = step;
    }
    /* Where iterations go on past their steps, the last one's end is not known. */
    if (overruns && rank->step_count > 1)
        rank->step_count--;
    if (inside_count == 0)
        rank->step_count = 0;
    return true;
}

static bool fill_rank(struct kineto *kineto, struct error *error)
{
    tidy_spans(&kineto->compute);
    tidy_spans(&kineto->steps);
    kineto->rank->timing = TIMING_KERNELS;
    kineto->rank->whole = (struct trace_span){kineto->whole.start_ns, kineto->whole.end_ns, 0, 0};
    if (kineto->rank->job_ranks > 0 && kineto->rank->number >= kineto->rank->job_ranks)
        return error_set(error, "this is rank %u of a job with only %u", kineto->rank->number,
                         kineto->rank->job_ranks);
    return kineto_join_calls(kineto, error) && add_calls(kineto, error) &&
           (list_steps(kineto) || error_no_memory(error));
}

static enum trace_outcome read_once(struct kineto *kineto, struct source *source,
                                    struct error *error)
{
    kineto->rank = trace_add_rank(kineto->trace, source->path, error);
    if (!kineto->rank)
        return TRACE_FAILED;

    const bool ok = kineto_parse(kineto, source, error) &&
                    (fill_rank(kineto, error) || error_wrap(error, "%s: ", source->path));

    free(kineto->calls.items);
    free(kineto->kernels.items);
    free(kineto->compute.items);
    free(kineto->steps.items);
    free(kineto->launches);
    free(kineto->splits.items);
    free(kineto->numbers.items);
    kineto_clear_groups(kineto);
    /* A profiler writes the job's size first, so a file that has it is cut off, and not foreign. */
    if (!ok && !kineto->is_trace && kineto->rank->job_ranks == 0 &&
        kineto->rank->gpus_per_host == 0)
        return TRACE_NOT_OURS;
    /* A size of 0 is a size: a rank may only receive in an all-to-all. */
    if (ok && kineto->rank->call_count > kineto->omitted[OMITTED_UNSIZED].count)
        return TRACE_READ;
    return ok ? TRACE_NO_CALLS : TRACE_FAILED;
}

static enum trace_outcome read_repaired(struct trace *trace, const char *path, struct error *error)
{
    struct json_repairer repairer = {0};
    struct kineto kineto = {.trace = trace, .stream.repairer = &repairer};
    struct source source;
    const enum trace_outcome outcome =
        source_open(&source, path, error) ? read_once(&kineto, &source, error) : TRACE_FAILED;

    source_close(&source);
    if (outcome >= TRACE_NO_CALLS)
        notes_add(&kineto.rank->notes,
                  "%s: repaired %zu characters and numbers that JSON does not allow", path,
                  repairer.repaired_count);
    return outcome;
}

/* Repair would slow every import, so only a malformed file, if it is no pipe, is read again. */
static enum trace_outcome read_kineto(struct trace *trace, struct source *source,
                                      struct error *error)
{
    struct kineto kineto = {.trace = trace};
    const enum trace_outcome outcome = read_once(&kineto, source, error);
    struct stat status;

    if (!kineto.stream.is_malformed || stat(source->path, &status) != 0 || !S_ISREG(status.st_mode))
        return outcome;
    rank_clear(&trace->ranks[--trace->traced_count]);
    return read_repaired(trace, source->path, error);
}

const struct trace_format kineto_trace = {"PyTorch profiler trace", "", false, recognise_kineto,
                                          read_kineto};

#include "common/base/array.h"
#include "sim/trace/kineto.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

struct name_part {
    const char *part;
    int value;
};

/*
 * The first that is part of the name wins. Only the name's letters and digits count, in lower case:
 * "_all_gather_base" is "allgatherbase".
 */
static bool look_up(const char *name, const struct name_part *table, size_t count, int *value)
{
    char simple[KINETO_TEXT_BYTES] = "";

    for (char *end = simple; *name; name++) {
        if (isalnum((unsigned char)*name))
            *end++ = (char)tolower((unsigned char)*name);
    }
    for (size_t i = 0; i < count; i++) {
        if (strstr(simple, table[i].part)) {
            *value = table[i].value;
            return true;
        }
    }
    return false;
}

/* Of an annotation or a "Collective name". False for bookkeeping, such as "wait". */
static bool find_role(const char *name, int *role)
{
    static const struct name_part roles[] = {
        {"barrier", KINETO_UNMODELLED},
        {"reducescatter", COLLECTIVE_REDUCESCATTER},
        {"allgather", COLLECTIVE_ALLGATHER},
        {"allreduce", COLLECTIVE_ALLREDUCE},
        {"alltoall", COLLECTIVE_ALLTOALL},
        {"broadcast", COLLECTIVE_BROADCAST},
        {"reduce", COLLECTIVE_REDUCE},
        {"send", COLLECTIVE_SENDRECV},
        {"recv", KINETO_RECEIVE},
        {"gather", KINETO_UNMODELLED},
        {"scatter", KINETO_UNMODELLED},
        {"coalesced", KINETO_UNNAMED},
    };

    return look_up(name, roles, COUNT_OF(roles), role);
}

uint8_t kineto_element_bytes(const char *type)
{
    static const struct name_part types[] = {
        {"list", 0},    {"complexdouble", 16}, {"complexfloat", 8}, {"complex", 4},
        {"float8", 1},  {"float4", 1},         {"float16", 2},      {"half", 2},
        {"float64", 8}, {"float", 4},          {"double", 8},       {"long", 8},
        {"short", 2},   {"int64", 8},          {"int16", 2},        {"int8", 1},
        {"int", 4},     {"char", 1},           {"byte", 1},         {"bool", 1},
    };
    int bytes;

    return look_up(type, types, COUNT_OF(types), &bytes) ? (uint8_t)bytes : 0;
}

static void read_size(const struct kineto_event *event, struct kineto_call *call)
{
    bool has_one_type = true;

    for (size_t i = 1; i < event->type_count; i++)
        has_one_type = has_one_type && event->element_bytes[i] == event->element_bytes[0];

    /* An all-to-all's inputs are a tensor for each peer, or else one tensor and its splits. */
    const bool takes_all =
        strstr(event->name, "coalesced") || (strstr(event->name, "all_to_all") && has_one_type);
    const size_t count = takes_all ? event->type_count : event->type_count > 0;
    double bytes = 0;

    for (size_t i = 0; i < count && i < event->shape_count; i++)
        bytes += event->input_elements[i] * event->element_bytes[i];
    call->is_sized = count > 0 && event->element_bytes[0] > 0;
    call->lists_tensors = call->is_sized && count > 1 && event->input_count < 0;
    if (event->input_count >= 0) {
        bytes = (double)event->input_count * kineto_element_bytes(event->element_type);
        call->is_sized = kineto_element_bytes(event->element_type) > 0;
    }
    call->is_sized = call->is_sized && bytes <= TRACE_MAX_BYTES;
    call->input_bytes = call->is_sized ? (uint64_t)bytes : 0;
}

/* From an annotation such as "nccl:send 2->3" or "nccl:recv 3<-2". */
static void read_places(const char *name, struct kineto_call *call)
{
    char *arrow;
    const unsigned long own = strtoul(strchrnul(name, ' '), &arrow, 10);
    const bool has_arrow = starts_with(arrow, "->") || starts_with(arrow, "<-");
    const unsigned long peer = has_arrow ? strtoul(arrow + 2, NULL, 10) : TRACE_MAX_RANKS;
    const bool is_known = own < TRACE_MAX_RANKS && peer < TRACE_MAX_RANKS;

    call->places[0] = is_known ? (int64_t)own : -1;
    call->places[1] = is_known ? (int64_t)peer : -1;
}

/* A list that the profiler has cut short is of no use. */
static bool read_splits(struct kineto *kineto, const struct kineto_event *event,
                        struct kineto_call *call, struct error *error)
{
    const struct number_list *rows = &kineto->numbers;

    if (!number_list_parse(&kineto->numbers, event->input_splits, error))
        return false;
    call->has_cut_splits = rows->count > 0 && rows->count != call->group.size;
    if (rows->count != call->group.size)
        return true;
    call->first_split = kineto->splits.count;
    call->split_count = rows->count;
    for (size_t i = 0; i < rows->count; i++) {
        if (!number_list_add(&kineto->splits, rows->items[i], error))
            return false;
    }
    return true;
}

static bool read_call(struct kineto *kineto, const struct kineto_event *event, int role,
                      struct kineto_call *call, struct error *error)
{
    *call = (struct kineto_call){.role = role,
                                 .group = {.stride = 1},
                                 .peer = event->peer,
                                 .root = event->root,
                                 .thread = event->thread,
                                 .issued_ns = event->start_ns,
                                 .returned_ns = event->start_ns + event->duration_ns,
                                 .external_ids = {event->external_id, event->external_id},
                                 .correlation = event->correlation};
    read_places(event->name, call);
    read_size(event, call);
    return kineto_read_group(kineto, event, call, error) &&
           (role != COLLECTIVE_ALLTOALL || read_splits(kineto, event, call, error));
}

bool kineto_add_call(struct kineto_calls *calls, const struct kineto_call *call,
                     struct error *error)
{
    if (calls->count == TRACE_MAX_COLLECTIVES)
        return error_set(error, "too many collectives; the limit is %d", TRACE_MAX_COLLECTIVES);
    return ARRAY_APPEND(calls->items, calls->capacity, calls->count, *call) ||
           error_no_memory(error);
}

static bool add_span(struct kineto_spans *spans, const struct kineto_event *event,
                     struct error *error)
{
    const struct kineto_span span = {event->start_ns, event->start_ns + event->duration_ns};

    return ARRAY_APPEND(spans->items, spans->capacity, spans->count, span) ||
           error_no_memory(error);
}

/* A kernel's name says only that it is NCCL's: an all-reduce may run as SendRecv. */
static bool take_kernel(struct kineto *kineto, const struct kineto_event *event,
                        struct error *error)
{
    const char *name = event->name + (starts_with(event->name, "void ") ? 5 : 0);
    int role = KINETO_UNNAMED;
    struct kineto_call kernel;

    if (!starts_with(name, "nccl") && !starts_with(name, "rccl")) {
        kineto_check_kernel(kineto, event);
        return add_span(&kineto->compute, event, error);
    }
    if (event->xla_operation[0]) {
        kineto_omit(kineto, OMITTED_XLA, event->duration_ns);
        return true;
    }
    find_role(event->collective, &role);
    if (!read_call(kineto, event, role, &kernel, error))
        return false;
    kernel.has_kernel = true;
    kernel.stream = event->thread;
    kernel.start_ns = kernel.issued_ns;
    kernel.end_ns = kernel.returned_ns;
    return kineto_add_call(&kineto->kernels, &kernel, error);
}

static bool take_launch(struct kineto *kineto, const struct kineto_event *event,
                        struct error *error)
{
    const struct kineto_launch launch = {event->start_ns, (uint32_t)event->correlation,
                                         (uint32_t)event->thread};

    return ARRAY_APPEND(kineto->launches, kineto->launch_capacity, kineto->launch_count, launch) ||
           error_no_memory(error);
}

/* Its inputs are the whole buffer and one rank's part. */
static bool take_wrapper(struct kineto *kineto, const struct kineto_event *event,
                         struct error *error)
{
    const double size =
        event->shape_count > 1 ? event->input_elements[0] / fmax(event->input_elements[1], 1) : 0;
    struct kineto_call call;

    if (!(size >= 2 && size <= TRACE_MAX_RANKS))
        return true;
    if (!read_call(kineto, event, KINETO_WRAPPER, &call, error))
        return false;
    call.is_sized = false;
    call.group.size = (uint32_t)size;
    return kineto_add_call(&kineto->calls, &call, error);
}

static bool take_cpu_event(struct kineto *kineto, const struct kineto_event *event,
                           struct error *error)
{
    const bool is_annotation = starts_with(event->name, "nccl:");
    int role;

    if (event->correlation >= 0 && strstr(event->name, "Launch"))
        return take_launch(kineto, event, error);
    if (starts_with(event->name, "gloo:") || starts_with(event->name, "mpi:") ||
        starts_with(event->name, "ucc:"))
        kineto_omit(kineto, OMITTED_OTHER_BACKEND, event->duration_ns);
    if (starts_with(event->name, "ProfilerStep"))
        return add_span(&kineto->steps, event, error);
    if (strcmp(event->name, "c10d::_allgather_base_") == 0)
        return take_wrapper(kineto, event, error);
    if ((!is_annotation && event->collective[0] == '\0') ||
        !find_role(is_annotation ? event->name : event->collective, &role))
        return true;

    struct kineto_call call;

    return read_call(kineto, event, role, &call, error) &&
           kineto_add_call(&kineto->calls, &call, error);
}

bool kineto_take_event(struct kineto *kineto, const struct kineto_event *event, struct error *error)
{
    struct kineto_span *whole = &kineto->whole;

    /* The GPU's copies of annotations would count things twice, and "Trace" spans the profiler. */
    if (event->start_ns < 0 || event->duration_ns < 0 || event->duration_ns > TRACE_LONGEST_NS ||
        starts_with(event->category, "gpu_") || strcmp(event->category, "Trace") == 0)
        return true;
    whole->start_ns =
        whole->end_ns ? clock_earlier(whole->start_ns, event->start_ns) : event->start_ns;
    whole->end_ns = clock_later(whole->end_ns, event->start_ns + event->duration_ns);
    kineto->is_trace = true;
    /* Other profilers give a kernel no category. */
    if (strcasecmp(event->category, "kernel") == 0 ||
        (event->category[0] == '\0' && starts_with(event->name, "nccl") &&
         strstr(event->name, "Kernel")))
        return take_kernel(kineto, event, error);
    return take_cpu_event(kineto, event, error);
}

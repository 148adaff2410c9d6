/*
 * The parts of the reader of PyTorch profiler (Kineto) traces, in the order that they work:
 * kineto_json.c streams the file, kineto_events.c keeps the few events that matter, kineto_calls.c
 * joins the up to four events of each collective, and kineto_reader.c makes the rank's calls of
 * those. kineto_groups.c and kineto_omissions.c serve them.
 */
#pragma once

#include "sim/trace/json_stream.h"
#include "sim/trace/trace.h"

/* Long enough to tell names apart; a kernel's goes on with its arguments. */
#define KINETO_TEXT_BYTES 64

/* Holds the 30 numbers to which the profiler cuts a list. */
#define KINETO_LIST_BYTES 400

/* The elements of any further inputs are added to those of the last. */
#define KINETO_MAX_INPUTS 1024

/* One entry of traceEvents. A number that is absent is -1, and a text "". */
struct kineto_event {
    int64_t start_ns;
    int64_t duration_ns;
    int64_t thread; /* of a kernel, its stream */
    int64_t correlation;
    int64_t external_id;
    int64_t input_count; /* of elements */
    int64_t group_size;
    int64_t group_first;
    int64_t group_stride;
    int64_t peer;
    int64_t root;
    size_t shape_count;
    size_t type_count;
    double input_elements[KINETO_MAX_INPUTS];
    uint8_t element_bytes[KINETO_MAX_INPUTS]; /* by input; 0 where unknown */
    char name[KINETO_TEXT_BYTES];
    char category[KINETO_TEXT_BYTES];
    char collective[KINETO_TEXT_BYTES];
    char element_type[KINETO_TEXT_BYTES];
    char group_name[KINETO_TEXT_BYTES];
    char group_description[KINETO_TEXT_BYTES];
    char xla_operation[KINETO_TEXT_BYTES];
    char group_ranks[KINETO_LIST_BYTES];
    char input_splits[KINETO_LIST_BYTES];
};

/* What an event says that it does: a kind of collective, or one of these. */
enum kineto_role {
    KINETO_UNNAMED = COLLECTIVE_KINDS, /* a kernel with no arguments, or the end of a batch */
    KINETO_RECEIVE,
    KINETO_UNMODELLED,
    KINETO_WRAPPER, /* the operator around an all-gather, whose shapes give the group's size */
};

/* A collective as the CPU issued it, or as the GPU ran it, and in the end both. */
struct kineto_call {
    int role;
    bool is_sized;
    bool has_group;       /* its group is the trace's word, not a guess */
    bool is_group_placed; /* its event gave the group's first rank and stride */
    bool lists_tensors;   /* its size is the sum of several */
    bool has_cut_splits;
    bool has_kernel;
    bool serves_batch; /* its kernel is that of other calls too */
    uint64_t input_bytes;
    struct trace_group group;
    int64_t places[2];  /* of this rank and of its peer, in the group; -1 where unknown */
    int64_t peer;       /* the peer's rank in the job, or -1 */
    int64_t root;       /* a broadcast's or a reduction's place in the group, or -1 */
    size_t first_split; /* an all-to-all's, in the file's `splits` */
    size_t split_count;
    int64_t thread;
    int64_t issued_ns;
    int64_t returned_ns;
    int64_t external_ids[2]; /* of the outermost and the innermost event */
    int64_t correlation;
    int64_t stream;
    int64_t start_ns;
    int64_t end_ns;
};

struct kineto_calls {
    struct kineto_call *items;
    size_t count;
    size_t capacity;
};

struct kineto_span {
    int64_t start_ns;
    int64_t end_ns;
};

struct kineto_spans {
    struct kineto_span *items;
    size_t count;
    size_t capacity;
};

/* The CPU's launch of a kernel. */
struct kineto_launch {
    int64_t time_ns;
    uint32_t correlation;
    uint32_t thread;
};

enum kineto_omission {
    OMITTED_DEEP_EP,
    OMITTED_OTHER_LIBRARY,
    OMITTED_OTHER_BACKEND,
    OMITTED_XLA,
    OMITTED_UNNAMED,
    OMITTED_UNSIZED,
    OMITTED_KIND,
    OMISSIONS,
};

struct kineto_tally {
    size_t count;
    int64_t ns;
};

struct kineto {
    struct trace *trace;
    struct trace_rank *rank;
    struct json_stream stream;
    bool is_trace;               /* the file has traceEvents, or an event with a time */
    struct kineto_calls calls;   /* from the CPU */
    struct kineto_calls kernels; /* NCCL's */
    struct kineto_spans compute; /* all other kernels */
    struct kineto_spans steps;
    struct kineto_launch *launches;
    size_t launch_count;
    size_t launch_capacity;
    struct kineto_span whole;   /* zero until the first event */
    struct map lists;           /* from a group's key to its struct number_list */
    struct map group_numbers;   /* to an index into the trace's groups */
    struct number_list splits;  /* the rows that all-to-alls send to each place */
    struct number_list numbers; /* scratch */
    struct kineto_tally omitted[OMISSIONS];
};

/* Passes each event to kineto_take_event(), and sets the rank's number and its job's size. */
bool kineto_parse(struct kineto *kineto, struct source *source, struct error *error);

/* Of a type as torch or as C++ names it; 0 where unknown. */
uint8_t kineto_element_bytes(const char *type);

/* For the rest, the caller adds the place to errors. */

bool kineto_take_event(struct kineto *kineto, const struct kineto_event *event,
                       struct error *error);
bool kineto_add_call(struct kineto_calls *calls, const struct kineto_call *call,
                     struct error *error);

/* Leaves in `calls` each collective once, in the order issued, with its kernel's times. */
bool kineto_join_calls(struct kineto *kineto, struct error *error);

/* Keeps the list as the group's if it is the longest yet. It is left empty. */
bool kineto_list_group(struct kineto *kineto, uint64_t key, struct number_list *ranks,
                       struct error *error);
bool kineto_read_group(struct kineto *kineto, const struct kineto_event *event,
                       struct kineto_call *call, struct error *error);

/* The call's group among the trace's, once the whole file is read. */
bool kineto_find_group(struct kineto *kineto, const struct kineto_call *call, uint32_t *index,
                       struct error *error);
void kineto_clear_groups(struct kineto *kineto);

void kineto_omit(struct kineto *kineto, enum kineto_omission omission, int64_t ns);

/* Omits a kernel that is not NCCL's, if it communicates. */
void kineto_check_kernel(struct kineto *kineto, const struct kineto_event *event);
void kineto_say_omissions(const struct kineto *kineto);

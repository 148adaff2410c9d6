/*
 * The workload text of AICB, SimAI and ASTRA-sim: a header, a count of rows, and a row for each
 * layer with compute time, collective and bytes for its three passes. The order of the passes, and
 * which collectives block, are SimAI's.
 */
#include "common/base/array.h"
#include "sim/trace/trace.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define ROW_FIELDS 12

enum pass {
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    PASSES
};

enum role {
    TENSOR,
    DATA,
    EXPERT,
    EXPERT_DATA,
    PIPELINE,
    PIPELINE_BACK
};

struct slot {
    int64_t compute_ns;
    bool has_collective;
    enum collective_kind kind;
    enum role role;
    uint64_t bytes;
};

struct row {
    struct slot slots[PASSES];
};

struct workload {
    struct trace *trace;
    struct trace_rank *rank;
    uint32_t tensor; /* 0 where the header does not say */
    uint32_t expert;
    uint32_t pipeline;
    uint32_t microbatches;
    double pipeline_bytes;
    struct row *rows;
    size_t row_count;
    size_t row_capacity;
};

static bool recognise_aicb(const struct source *source)
{
    static const char *const policies[] = {"HYBRID_", "DATA", "MODEL", "MICRO", "DISTRIBUTED_"};
    const char *line = source_first_line(source);
    const char *count = strchrnul(line, '\n');

    count += strspn(count, BLANKS "\r\n");
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        if (strncasecmp(line, policies[i], strlen(policies[i])) == 0)
            return i == 0 || isdigit((unsigned char)*count);
    }
    return false;
}

static bool parse_number(const char *word, double least, double most, double *number,
                         struct error *error)
{
    char *end;

    *number = strtod(word, &end);
    return (end != word && *end == '\0' && *number >= least && *number <= most) ||
           error_set(error, "\"%.40s\" is not a number from %.0f to %.0f", word, least, most);
}

static bool read_setting(struct workload *workload, const char *key, const char *value,
                         struct error *error)
{
    const struct {
        const char *key;
        uint32_t *count;
    } counts[] = {
        {"model_parallel_NPU_group", &workload->tensor},
        {"ep", &workload->expert},
        {"pp", &workload->pipeline},
        {"ga", &workload->microbatches},
        {"all_gpus", &workload->trace->rank_count},
    };
    double number;

    if (strcasecmp(key, "pp_comm") == 0)
        return parse_number(value, 0, TRACE_MAX_BYTES, &workload->pipeline_bytes, error);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (strcasecmp(key, counts[i].key) != 0)
            continue;
        if (!parse_number(value, 1, TRACE_MAX_RANKS, &number, error))
            return error_wrap(error, "%s: ", key);
        *counts[i].count = (uint32_t)number;
    }
    return true;
}

static bool read_header(struct workload *workload, char *line, struct error *error)
{
    struct trace *trace = workload->trace;
    char *rest;
    const char *key = "";

    for (const char *word = strtok_r(line, BLANKS ":", &rest); word;
         key = word, word = strtok_r(NULL, BLANKS ":", &rest)) {
        if (!read_setting(workload, key, word, error))
            return false;
    }

    const double least =
        (double)(workload->tensor ? workload->tensor : 1) * workload->expert * workload->pipeline;

    if (least > TRACE_MAX_RANKS || trace->rank_count % (uint32_t)least != 0)
        return error_set(
            error, "tensor x expert x pipeline is %.0f, which does not divide the GPUs", least);
    trace->min_ranks = (uint32_t)least;
    return true;
}

/* Such as ALLGATHER, ALLTOALL_EP or REDUCESCATTER_DP_EP. */
static bool read_collective(char *word, enum pass pass, struct slot *slot, struct error *error)
{
    char *suffix = strchrnul(word, '_');

    for (char *letter = word; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    slot->role = pass == WEIGHT_GRADIENT ? DATA : TENSOR;
    if (strcmp(suffix, "_ep") == 0 || strcmp(suffix, "_dp_ep") == 0) {
        slot->role = suffix[1] == 'e' ? EXPERT : EXPERT_DATA;
        *suffix = '\0';
    }
    slot->has_collective = strcmp(word, "none") != 0;
    return !slot->has_collective || collective_from_name(word, &slot->kind) ||
           error_set(error, "unknown collective \"%.40s\"", word);
}

static bool read_row(struct workload *workload, char *line, struct error *error)
{
    char *words[ROW_FIELDS];
    struct row row = {0};
    char *rest;

    for (size_t i = 0; i < ROW_FIELDS; i++) {
        words[i] = strtok_r(i == 0 ? line : NULL, BLANKS, &rest);
        if (!words[i])
            return error_set(error, "a row has %d fields, but this has %zu; is the file cut off?",
                             ROW_FIELDS, i);
    }
    for (enum pass pass = 0; pass < PASSES; pass++) {
        char **fields = words + 2 + 3 * pass;
        struct slot *slot = &row.slots[pass];
        double compute_ns;
        double bytes;

        if (!parse_number(fields[0], 0, (double)TRACE_LONGEST_NS, &compute_ns, error) ||
            !read_collective(fields[1], pass, slot, error) ||
            !parse_number(fields[2], 0, TRACE_MAX_BYTES, &bytes, error))
            return false;
        slot->compute_ns = (int64_t)compute_ns;
        slot->bytes = (uint64_t)bytes;
        if (slot->has_collective)
            rank_count(workload->rank, slot->kind, slot->bytes);
    }
    return ARRAY_APPEND(workload->rows, workload->row_capacity, workload->row_count, row) ||
           error_no_memory(error);
}

static struct trace_group group_of(const struct workload *workload, enum role role)
{
    const uint32_t tensor = workload->tensor ? workload->tensor : 1;
    const uint32_t stages = workload->pipeline;

    switch (role) {
    case TENSOR:
        return (struct trace_group){role, .stride = 1, .size = workload->tensor, .name = "tensor"};
    case DATA:
        return (struct trace_group){role, .stride = tensor, .stages = stages, .name = "data"};
    case EXPERT:
        return (struct trace_group){role, .stride = tensor, .size = workload->expert,
                                    .name = "expert"};
    case EXPERT_DATA:
        return (struct trace_group){role, .stride = tensor * workload->expert, .stages = stages,
                                    .name = "expert_data"};
    case PIPELINE:
        return (struct trace_group){role, .stride = workload->trace->rank_count / stages,
                                    .name = "pipeline"};
    default:
        return (struct trace_group){role, .stride = workload->trace->rank_count / stages,
                                    .name = "pipeline_back"};
    }
}

static bool play(struct workload *workload, const struct slot *slot, bool blocks,
                 struct error *error)
{
    struct trace *trace = workload->trace;
    const struct trace_group group = group_of(workload, slot->role);
    const int64_t now_ns = workload->rank->iteration_ns + slot->compute_ns;
    struct trace_call call = {.kind = (uint8_t)slot->kind,
                              .bytes = slot->bytes,
                              .distance = (slot->role == PIPELINE) - (slot->role == PIPELINE_BACK),
                              .times = {now_ns, now_ns, blocks ? now_ns : NEVER_NS, 0}};

    workload->rank->iteration_ns = now_ns;
    if (now_ns > TRACE_LONGEST_NS)
        return error_set(error, "the compute times add up to over 11 days; are they in ns?");
    if (!slot->has_collective || slot->bytes == 0)
        return true;
    if (group.size == 1)
        notes_add(trace->notes, "%s: the %s group has one rank, so its collectives send nothing",
                  trace->path, group.name);
    return trace_groups_add(&trace->groups, &group, &call.group, error) &&
           rank_add_call(workload->rank, &call, error);
}

/* The rows hold every microbatch; each passes to the next stage after its part of them. */
static bool pass_microbatch(struct workload *workload, size_t done, enum role role,
                            struct error *error)
{
    const struct slot send = {0, true, COLLECTIVE_SENDRECV, role,
                              (uint64_t)workload->pipeline_bytes};
    const size_t rows_each = workload->row_count / workload->microbatches;

    if (workload->pipeline == 1 || workload->trace->rank_count == 0 || rows_each == 0 ||
        done % rows_each != 0 || done / rows_each > workload->microbatches)
        return true;
    return play(workload, &send, true, error);
}

static bool play_iteration(struct workload *workload, struct error *error)
{
    const size_t count = workload->row_count;
    bool ok = true;

    for (size_t i = 0; ok && i < count; i++)
        ok = play(workload, &workload->rows[i].slots[FORWARD], true, error) &&
             pass_microbatch(workload, i + 1, PIPELINE, error);
    for (size_t i = 0; ok && i < count; i++) {
        const struct slot *slots = workload->rows[count - 1 - i].slots;

        ok = play(workload, &slots[INPUT_GRADIENT], true, error) &&
             play(workload, &slots[WEIGHT_GRADIENT], false, error) &&
             pass_microbatch(workload, i + 1, PIPELINE_BACK, error);
    }
    return ok;
}

static bool read_lines(struct workload *workload, struct source *source, struct error *error)
{
    double declared = 0;
    char *line;

    for (size_t number = 0; source_next_statement(source, &line, error); number++) {
        if (!line)
            return (declared > 0 && (double)workload->row_count == declared) ||
                   source_fail(source, error, "the file ends after %zu of its %.0f rows",
                               workload->row_count, declared);
        if (number >= 2 && (double)workload->row_count >= declared) {
            notes_add(workload->trace->notes, "%s:%zu: ignored all after the %.0f rows declared",
                      source->path, source->line, declared);
            return true;
        }
        if (number == 0   ? !read_header(workload, line, error)
            : number == 1 ? !parse_number(line, 1, TRACE_MAX_COLLECTIVES, &declared, error)
                          : !read_row(workload, line, error))
            return source_wrap(source, error);
    }
    return false;
}

static enum trace_outcome read_aicb(struct trace *trace, struct source *source, struct error *error)
{
    struct trace_rank *rank = trace_add_rank(trace, source->path, error);
    struct workload workload = {trace, rank, .expert = 1, .pipeline = 1, .microbatches = 1};

    if (!rank)
        return TRACE_FAILED;

    const bool ok = read_lines(&workload, source, error) &&
                    (play_iteration(&workload, error) || source_wrap(source, error));

    free(workload.rows);
    rank->timing = rank->iteration_ns > 0 ? TIMING_KERNELS : TIMING_NONE;
    rank->iteration_count = 1;
    notes_add(trace->notes, "%s gives its times no unit: assumed nanoseconds", source->path);
    if (workload.pipeline > 1)
        notes_add(trace->notes, "%s: assumed that all stages work in step, with no pipeline bubble",
                  source->path);
    return trace_outcome_of(ok, rank);
}

const struct trace_format aicb_trace = {"AICB workload", "", true, recognise_aicb, read_aicb};

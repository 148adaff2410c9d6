#include "sim/scenario/write_steps.h"

#include "common/base/units.h"
#include "sim/scenario/write_values.h"

#include <math.h>
#include <stdlib.h>

/* Steps in what repeats. The search at each step is linear in this. */
#define LONGEST_REPEAT 2048

/* Keeps clear of the reader's limit on nesting. */
#define DEEPEST_REPEAT 4

struct writer {
    const struct fabric *fabric;
    const struct scenario_job *job;
    FILE *stream;
    uint32_t *labels; /* by step; 0 for a collective that no step waits for */
};

struct repeat {
    size_t length;
    size_t times;
};

/* Takes each label again once its last wait has passed, so that equal layers read alike. */
static bool assign_labels(struct writer *writer)
{
    const struct scenario_job *job = writer->job;
    size_t *last_waits = calloc(job->step_count + 1, sizeof *last_waits);
    uint32_t *spare = calloc(job->step_count + 1, sizeof *spare);
    const bool ok = last_waits && spare;
    size_t spare_count = 0;
    uint32_t highest = 0;

    for (size_t i = 0; ok && i < job->step_count; i++) {
        if (job->steps[i].type == STEP_WAIT)
            last_waits[job->steps[i].awaited] = i;
    }
    for (size_t i = 0; ok && i < job->step_count; i++) {
        const struct step *step = &job->steps[i];

        if (last_waits[i] > 0)
            writer->labels[i] = spare_count > 0 ? spare[--spare_count] : ++highest;
        if (step->type != STEP_WAIT)
            continue;
        writer->labels[i] = writer->labels[step->awaited];
        if (last_waits[step->awaited] == i)
            spare[spare_count++] = writer->labels[i];
    }
    free(last_waits);
    free(spare);
    return ok;
}

static bool read_alike(const struct writer *writer, size_t a, size_t b)
{
    const struct step *left = &writer->job->steps[a];
    const struct step *right = &writer->job->steps[b];

    return left->type == right->type && left->compute_ns == right->compute_ns &&
           left->bytes == right->bytes && left->traffic == right->traffic &&
           left->access == right->access && left->is_async == right->is_async &&
           writer->labels[a] == writer->labels[b];
}

/* The repeat from `first` that saves the most lines; or that one step, once. */
static struct repeat find_repeat(const struct writer *writer, size_t first, size_t end)
{
    struct repeat best = {1, 1};
    size_t max_saved = 2; /* the lines that a repeat costs */

    for (size_t length = 1; length <= LONGEST_REPEAT && first + 2 * length <= end; length++) {
        size_t alike = 0;

        /* A multiple of the best covers the same steps, and saves less. */
        if (best.times > 1 && length % best.length == 0 && length < best.length * best.times)
            continue;
        while (first + length + alike < end &&
               read_alike(writer, first + alike, first + length + alike))
            alike++;
        if (alike / length * length > max_saved) {
            max_saved = alike / length * length;
            best = (struct repeat){length, 1 + alike / length};
        }
    }
    return best;
}

static bool have_one_entry(const struct connection *a, const struct connection *b)
{
    return a->to == b->to && a->share == b->share && a->from_nic == b->from_nic &&
           a->to_nic == b->to_nic;
}

static void write_flows(const struct writer *writer, const struct step *step, int indent)
{
    const struct traffic *traffic = &writer->job->traffic[step->traffic];
    const struct connection *flows = traffic->flows;
    FILE *stream = writer->stream;

    fputs(", flows: [", stream);
    for (size_t first = 0, end = 0; first < traffic->flow_count; first = end) {
        struct hostlist from = {0};

        for (; end < traffic->flow_count && have_one_entry(&flows[first], &flows[end]); end++)
            hostlist_add(&from, writer->fabric->nodes[flows[end].from].name);
        fprintf(stream, "%s\n%*s", first > 0 ? "," : "", indent + 4, "");
        write_hostlist("{from: ", &from, stream);
        write_text(", to: ", writer->fabric->nodes[flows[first].to].name, stream);
        if (flows[first].from_nic > 0 || flows[first].to_nic > 0)
            fprintf(stream, ", from_nic: %u, to_nic: %u", flows[first].from_nic,
                    flows[first].to_nic);
        fprintf(
            stream, ", bytes: %s}",
            units_exact_bytes((uint64_t)llround(flows[first].share * (double)step->bytes)).text);
    }
    putc(']', stream);
}

static void write_collective(const struct writer *writer, size_t index, int indent)
{
    const struct step *step = &writer->job->steps[index];
    const struct traffic *traffic = &writer->job->traffic[step->traffic];
    FILE *stream = writer->stream;

    fprintf(stream, "%s: %s", collective_name(traffic->kind), units_exact_bytes(step->bytes).text);
    if (traffic->group > 0)
        write_text(", group: ", writer->job->groups[traffic->group].name, stream);
    if (writer->labels[index] > 0)
        fprintf(stream, ", async: c%u", writer->labels[index]);
    else if (step->is_async)
        fputs(", async: end", stream);
    if (traffic->is_explicit && step->bytes > 0)
        write_flows(writer, step, indent);
}

static void write_step(const struct writer *writer, size_t index, int indent)
{
    const struct step *step = &writer->job->steps[index];

    fprintf(writer->stream, "%*s- {", indent, "");
    if (step->type == STEP_COMPUTE)
        fprintf(writer->stream, "compute: %s", units_exact_time(step->compute_ns).text);
    else if (step->type == STEP_WAIT)
        fprintf(writer->stream, "wait: c%u", writer->labels[index]);
    else if (step->type == STEP_ACCESS)
        write_access(writer->fabric, &writer->job->accesses[step->access], writer->stream);
    else
        write_collective(writer, index, indent);
    fputs("}\n", writer->stream);
}

static void write_list(const struct writer *writer, size_t first, size_t end, int depth)
{
    const int indent = 6 + 4 * depth;

    fprintf(writer->stream, "%*ssteps:\n", indent - 2, "");
    while (first < end) {
        const struct repeat repeat =
            depth < DEEPEST_REPEAT ? find_repeat(writer, first, end) : (struct repeat){1, 1};

        if (repeat.times > 1) {
            fprintf(writer->stream, "%*s- repeat: %zu\n", indent, "", repeat.times);
            write_list(writer, first, first + repeat.length, depth + 1);
        } else {
            write_step(writer, first, indent);
        }
        first += repeat.length * repeat.times;
    }
}

bool write_steps(const struct fabric *fabric, const struct scenario_job *job, FILE *stream)
{
    struct writer writer = {fabric, job, stream,
                            calloc(job->step_count + 1, sizeof *writer.labels)};
    const bool ok = writer.labels && assign_labels(&writer);

    if (ok)
        write_list(&writer, 0, job->step_count, 0);
    free(writer.labels);
    return ok;
}

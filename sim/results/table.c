#include "common/base/text.h"
#include "common/base/units.h"
#include "sim/results/outcome.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

struct layout {
    FILE *stream;
    int name_width;
    int cell_width;
    bool has_storage_waits;
};

static struct text time_cell(const struct estimate *seconds)
{
    if (seconds->count == 0)
        return text_format("-");
    if (seconds->count == 1)
        return text_format("%s", units_time(seconds->mean).text);
    return text_format("%s +-%s", units_time(seconds->mean).text,
                       units_time(estimate_ci95(seconds)).text);
}

static struct text number_cell(const struct estimate *number, double scale, int decimals,
                               const char *unit)
{
    if (number->count == 0)
        return text_format("-");
    if (number->count == 1)
        return text_format("%.*f%s", decimals, scale * number->mean, unit);
    return text_format("%.*f%s +-%.*f", decimals, scale * number->mean, unit, decimals,
                       scale * estimate_ci95(number));
}

static struct text ratio_cell(const struct estimate *ratio)
{
    return number_cell(ratio, 1, 3, "x");
}

static struct text slowdown_cell(const struct folded_job *job)
{
    struct estimate ratio = {0};

    estimate_add(&ratio, estimate_mean(&job->iteration_s) / estimate_mean(&job->solo_iteration_s));
    return ratio_cell(&ratio);
}

static struct text percent_cell(const struct estimate *fraction)
{
    return number_cell(fraction, 100, 1, "%");
}

static struct text indent(const char *name)
{
    return text_format("  %s", name);
}

/* `cells` ends with NULL. */
static void print_row(const struct layout *layout, const char *name, const char *const *cells)
{
    fprintf(layout->stream, "%-*s", layout->name_width, name);
    for (; *cells; cells++)
        fprintf(layout->stream, " %*s", layout->cell_width, *cells);
    fputc('\n', layout->stream);
}

#define PRINT_ROW(layout, name, ...) print_row(layout, name, (const char *[]){__VA_ARGS__, NULL})

/* Where jobs wait only for collectives, their utilisation says it all. */
static void print_idle_time(const struct layout *layout, const struct folded_run *run)
{
    PRINT_ROW(layout, " idle for", "data", "collective", "checkpoint");
    for (size_t i = 0; i < run->job_count; i++) {
        const struct folded_job *job = &run->jobs[i];

        PRINT_ROW(layout, indent(job->name).text, time_cell(&job->data_wait_s).text,
                  time_cell(&job->collective_wait_s).text, time_cell(&job->checkpoint_wait_s).text);
    }
}

static void print_transfers(const struct layout *layout, const struct folded_run *run)
{
    PRINT_ROW(layout, " transfers", "size", "moved", "time", "deadline", "in time");
    for (size_t i = 0; i < run->transfer_count; i++) {
        const struct folded_transfer *transfer = &run->transfers[i];
        const bool has_deadline = !isnan(transfer->deadline_s);
        const struct text met = text_format(
            "%" PRIu64 " of %" PRIu64, run->seed_count - transfer->late_count, run->seed_count);

        PRINT_ROW(layout, indent(transfer->name).text, units_bytes(transfer->bytes).text,
                  units_bytes(transfer->moved_bytes.mean).text, time_cell(&transfer->time_s).text,
                  has_deadline ? units_time(transfer->deadline_s).text : "-",
                  has_deadline ? met.text : "-");
    }
}

static void print_jobs(const struct layout *layout, const struct folded_run *run)
{
    const bool has_tails = run->job_count > 0 && run->jobs[0].comm_p99_s.count > 0;

    fputc('\n', layout->stream);
    PRINT_ROW(layout, run->policy, "iterations", "iteration", "alone", "comm", "alone", "held",
              "slowdown", "GPU busy", has_tails ? "comm p99" : NULL);
    for (size_t i = 0; i < run->job_count; i++) {
        const struct folded_job *job = &run->jobs[i];

        PRINT_ROW(layout, indent(job->name).text, number_cell(&job->iterations, 1, 0, "").text,
                  time_cell(&job->iteration_s).text, time_cell(&job->solo_iteration_s).text,
                  time_cell(&job->comm_s).text, time_cell(&job->solo_comm_s).text,
                  time_cell(&job->held_s).text, slowdown_cell(job).text,
                  percent_cell(&job->gpu_utilisation).text,
                  has_tails ? time_cell(&job->comm_p99_s).text : NULL);
    }
    if (layout->has_storage_waits)
        print_idle_time(layout, run);
    if (run->transfer_count > 0)
        print_transfers(layout, run);
    if (run->queue_p99_bytes.count > 0)
        fprintf(layout->stream, "  (longest queue, 99th percentile: %s)\n",
                units_bytes(run->queue_p99_bytes.mean).text);
}

static void print_summary(const struct layout *layout, const struct folded_runs *folded)
{
    PRINT_ROW(layout, "", "GPU-hours", "worst job", "iteration", "comm", "iteration", "comm");
    PRINT_ROW(layout, "policy", "saved", "vs fair", "vs alone", "vs alone", "saved", "saved");
    for (size_t i = 0; i < folded->count; i++) {
        const struct folded_run *run = &folded->runs[i];

        PRINT_ROW(layout, run->policy, percent_cell(&run->gpu_hours_saved).text,
                  ratio_cell(&run->worst_job_ratio).text, ratio_cell(&run->iteration_slowdown).text,
                  ratio_cell(&run->comm_slowdown).text, percent_cell(&run->iteration_saved).text,
                  percent_cell(&run->comm_saved).text);
    }
    for (size_t i = 0; i < folded->count; i++) {
        const struct text outcome = outcome_of(&folded->runs[i]);

        if (*outcome.text)
            fprintf(layout->stream, "%s\n", outcome.text);
    }
    for (size_t i = 0; i < folded->count; i++) {
        if (folded->runs[i].starved_jobs > 0)
            fprintf(layout->stream,
                    "Left out of %s's figures: %" PRIu64
                    " job(s) that completed an iteration under fair and none under it.\n",
                    folded->runs[i].policy, folded->runs[i].starved_jobs);
    }
    if (folded->count > 0 && folded->runs[0].seed_count > 1)
        fprintf(layout->stream, "Means over %" PRIu64 " seeds, with 95%% intervals.\n",
                folded->runs[0].seed_count);
    else if (folded->count > 1)
        fputs("These figures are of one seed; --seeds gives intervals.\n", layout->stream);
}

static void make_room(struct layout *layout, const char *name)
{
    const int width = (int)strlen(indent(name).text);

    if (width > layout->name_width)
        layout->name_width = width;
}

static struct layout lay_out(const struct folded_runs *folded, FILE *stream)
{
    const bool has_intervals = folded->count > 0 && folded->runs[0].seed_count > 1;
    struct layout layout = {stream, .name_width = 10, .cell_width = has_intervals ? 17 : 10};

    for (const struct folded_run *run = folded->runs; run < folded->runs + folded->count; run++) {
        for (size_t i = 0; i < run->job_count; i++) {
            make_room(&layout, run->jobs[i].name);
            layout.has_storage_waits |=
                run->jobs[i].data_wait_s.mean + run->jobs[i].checkpoint_wait_s.mean > 0;
        }
        for (size_t i = 0; i < run->transfer_count; i++)
            make_room(&layout, run->transfers[i].name);
    }
    return layout;
}

bool results_print_table(const struct run_result *runs, size_t run_count, FILE *stream,
                         struct error *error)
{
    struct folded_runs folded;

    if (!fold_runs(runs, run_count, &folded))
        return error_no_memory(error);

    const struct layout layout = lay_out(&folded, stream);

    print_summary(&layout, &folded);
    if (run_count > 0 && runs[0].ranks)
        fprintf(stream, "Measured on the testbed, with %s.\n",
                strcmp(runs[0].ranks, "nccl") == 0 ? "real NCCL on an emulated GPU"
                                                   : "stand-in ranks in place of NCCL");
    if (results_have_real_control(runs, run_count))
        fputs(
            "Simulated with the real agent and scheduler. Any baseline ran with --control fast.\n",
            stream);
    for (size_t i = 0; i < folded.count; i++)
        print_jobs(&layout, &folded.runs[i]);
    fold_clear(&folded);
    if (fflush(stream) != 0 || ferror(stream))
        return error_set(error, "cannot write the results: %s", strerror(errno));
    return true;
}

#include "sim/report/report.h"

#include "common/base/name.h"

#include <csv.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/*
 * A spreadsheet runs a cell that begins like a formula, quoted or not, unless an apostrophe leads.
 */
static void print_name(FILE *stream, const char *name)
{
    const bool is_formula = strspn(name + strspn(name, " "), "=+-@") > 0;
    char cell[1 + NAME_BYTES];

    snprintf(cell, sizeof cell, "%s%s", is_formula ? "'" : "", name);
    if (is_formula || strpbrk(name, "\",; "))
        csv_fwrite(stream, cell, strlen(cell));
    else
        fputs(cell, stream);
}

static void print_figure(FILE *stream, double figure)
{
    fputc(',', stream);
    if (isfinite(figure))
        fprintf(stream, "%.9g", figure);
}

static void print_row(FILE *stream, const struct run_result *run, const struct job_result *job)
{
    fprintf(stream, "%s,%" PRIu64 ",", run->policy, run->seed);
    print_name(stream, job->name);
    fprintf(stream, ",%" PRIu64, job->iterations);
    print_figure(stream, job->iteration_s);
    print_figure(stream, job->comm_s);
    print_figure(stream, job->held_s);
    print_figure(stream, job->solo_iteration_s);
    print_figure(stream, job->solo_comm_s);
    print_figure(stream, job->iteration_s / job->solo_iteration_s);
    print_figure(stream, job_result_gpu_utilisation(job));
    print_figure(stream, job->data_wait_s);
    print_figure(stream, job_result_collective_wait_s(job));
    print_figure(stream, job->checkpoint_wait_s);
    fputc('\n', stream);
}

bool report_print_csv(const struct run_result *runs, size_t run_count, FILE *stream,
                      struct error *error)
{
    fputs("policy,seed,job,iterations,iteration_s,comm_s,held_s,solo_iteration_s,solo_comm_s,"
          "slowdown,gpu_utilisation,data_wait_s,collective_wait_s,checkpoint_wait_s\n",
          stream);
    for (size_t i = 0; i < run_count; i++) {
        for (size_t job = 0; job < runs[i].job_count; job++)
            print_row(stream, &runs[i], &runs[i].jobs[job]);
    }
    if (fflush(stream) != 0 || ferror(stream))
        return error_set(error, "cannot write the results: %s", strerror(errno));
    return true;
}

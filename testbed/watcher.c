#include "testbed/watcher.h"

#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "testbed/daemons.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PERIOD_NS (100 * MILLISECOND_NS)

struct sample {
    const struct layout *layout;
    FILE *file;
    double time_s;
};

static void write_status(const struct sample *sample, const struct status *status)
{
    for (size_t i = 0; i < status->link_count; i++)
        fprintf(sample->file, "%.2f\tlink\t%s\t%.0f\t%s\n", sample->time_s, status->links[i].name,
                status->links[i].capacity_bps,
                status->links[i].source == LINK_SOURCE_NONE
                    ? ""
                    : link_source_name(status->links[i].source));
    for (size_t i = 0; i < status->job_count; i++) {
        const struct status_job *job = &status->jobs[i];

        fprintf(sample->file, "%.2f\tjob\t%s\t%" PRIu64 "\n", sample->time_s, job->name,
                job->orders);
        if (job->steering.state != STEERING_OFF)
            fprintf(sample->file, "%.2f\tsteering\t%s\t%s\t%" PRIu64 "\n", sample->time_s,
                    job->name, steering_state_code(job->steering.state), job->steering.moves);
        if (job->bypass != BYPASS_NONE)
            fprintf(sample->file, "%.2f\tunpaced\t%s\t%s\n", sample->time_s, job->name,
                    job->bypass_text);
    }
}

static void write_sent(const struct link_counters *counters, void *state)
{
    const struct sample *sample = state;
    const struct layout *layout = sample->layout;

    fprintf(sample->file, "%.2f\tsent\t%s\t%" PRIu64 "\n", sample->time_s,
            fabric_link_name(layout->fabric, layout->links[counters->link].id).text,
            counters->sent_bytes);
}

static bool write_sample(const struct watcher *watcher, struct control *control, FILE *file,
                         struct error *error)
{
    struct status status;

    if (!control_status(control, &status, error))
        return false;

    struct sample sample = {watcher->network->layout, file,
                            clock_seconds(clock_now_ns() - watcher->epoch_ns)};

    write_status(&sample, &status);
    for (uint32_t node = 0; node < sample.layout->node_count; node++) {
        if (!network_read_counters(watcher->network, node, write_sent, &sample, error))
            return false;
    }
    return fflush(file) == 0 || error_set(error, "--watch: cannot write: %s", strerror(errno));
}

bool watcher_run(const struct watcher *watcher, struct error *error)
{
    FILE *file = fopen(watcher->path, "we");

    if (!file)
        return error_set(error, "cannot write %s: %s", watcher->path, strerror(errno));

    struct control *control = daemons_open_control(error);
    bool ok = control != NULL;
    bool was_last = false;

    for (int64_t time_ns = 0; ok && !was_last; time_ns += PERIOD_NS) {
        clock_sleep_until(watcher->epoch_ns + time_ns);
        was_last = load_acquire(watcher->is_over);
        ok = write_sample(watcher, control, file, error);
    }
    control_close(control);
    fclose(file);
    return ok;
}

static bool recognise_watch(FILE *file)
{
    int length = 0;

    return fscanf(file, "%*[0-9].%*2[0-9]%n", &length) != EOF && length > 0 &&
           (file_continues_with(file, "\tlink\t") || file_continues_with(file, "\tjob\t") ||
            file_continues_with(file, "\tsent\t"));
}

const struct file_kind watcher_file_kind = {"a log of --watch", recognise_watch};

#include "engine/awaited.h"

/* A job's hosts begin their parts of one checkpoint within this time of each other. */
#define SAME_CHECKPOINT_NS SECOND_NS

/* A job that has had no collective for so many of its iterations is waiting for something. */
#define SILENT_ITERATIONS 1.5

void awaited_note_transfer(struct engine_transfer *transfer, struct engine_job *maker,
                           bool is_write, int64_t now_ns)
{
    transfer->needed_ns = NEVER_NS;
    if (!maker || !maker->timed)
        return;
    transfer->maker = maker;
    maker->has_made_transfers = true;
    if (!is_write) {
        transfer->needed_ns = now_ns;
        return;
    }
    if (transfer->earlier_bytes == 0 && now_ns - maker->wrote_ns > SAME_CHECKPOINT_NS) {
        maker->write_interval_ns = now_ns - maker->wrote_ns;
        maker->wrote_ns = now_ns;
    }
    transfer->needed_ns = maker->wrote_ns + maker->write_interval_ns;
}

void awaited_forget_job(const struct engine *engine, const struct engine_job *job)
{
    for (struct engine_job *each = engine->jobs; job->has_made_transfers && each;
         each = each->next) {
        if (each->transfer.maker == job)
            each->transfer.maker = NULL;
    }
}

/* A job is taken to wait for a new transfer until it shows otherwise. */
static bool is_waiting(const struct engine_job *job, int64_t began_ns, int64_t now_ns)
{
    int64_t ready_ns = 0;
    int64_t idle_since_ns = 0;

    if (!job || !job->timed || job->view.running_count > 0)
        return false;
    FOR_EACH_COMMUNICATOR(communicator, job) {
        ready_ns = clock_later(ready_ns, communicator->view.ready_ns);
        idle_since_ns = clock_later(idle_since_ns, communicator->idle_since_ns);
    }
    return ready_ns < began_ns || clock_seconds(now_ns - idle_since_ns) >
                                      SILENT_ITERATIONS * iteration_time_s(&job->timed->iteration);
}

void awaited_update(const struct group *group)
{
    const int64_t now_ns = group->view.now_ns;

    for (size_t i = 0; i < group->view.running_count; i++) {
        struct engine_communicator *each = communicator_of(group->view.running[i]);
        const struct engine_transfer *transfer = &each->job->transfer;

        if (each->view.transfer)
            each->transfer.awaited_ns = is_waiting(transfer->maker, each->view.ready_ns, now_ns)
                                            ? now_ns
                                            : transfer->needed_ns;
    }
}

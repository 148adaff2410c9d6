#include "testbed/rehearsal/injector.h"

#include "common/base/array.h"
#include "common/base/atomic.h"
#include "sim/scenario/job.h"
#include "testbed/fault_injector.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

/* Each takes a process. */
#define MAX_TRAFFIC_FLOWS 64

_Static_assert(LAYOUT_MAX_RANKS <= 64, "a word has a bit for each rank");

struct cable_faults {
    bool is_slow;
    bool is_cut;
};

struct flow {
    const struct network *network;
    struct disturbance disturbance;
};

static bool is_killed(const struct injector *injector, size_t job, uint32_t rank)
{
    return injector->killed_ranks[job] >> rank & 1;
}

static bool send_signal(const struct rank_faults *faults, int number, struct error *error)
{
    return kill(load_relaxed(&faults->pid), number) == 0 ||
           error_set(error, "cannot signal that rank: %s; `clear` restarts its job",
                     strerror(errno));
}

static bool apply_to_job(struct injector *injector, const struct instruction *fault,
                         struct error *error)
{
    struct training *training = &injector->jobs->trainings[fault->job];
    struct rank_faults *faults = training_faults(training, fault->rank);

    if (training_is_finished(training))
        return error_set(error, "job \"%s\" has ended, as its scenario says",
                         training_script(training)->name);
    if (fault->kind != INSTRUCTION_PAUSE && is_killed(injector, fault->job, fault->rank))
        return error_set(error, "rank %u has been killed; `clear` restarts its job", fault->rank);
    switch (fault->kind) {
    case INSTRUCTION_STOP:
        return send_signal(faults, SIGSTOP, error);
    case INSTRUCTION_KILL:
        injector->killed_ranks[fault->job] |= UINT64_C(1) << fault->rank;
        injector->is_wrecked[fault->job] = true;
        return send_signal(faults, SIGKILL, error);
    case INSTRUCTION_HANG:
        store_relaxed(&faults->hangs, true);
        return true;
    case INSTRUCTION_SLOW:
        store_relaxed(&faults->slowdown_ppm, (uint32_t)lround(fault->fraction * 1e6));
        return true;
    case INSTRUCTION_PAUSE:
        training_pause(training, fault->time_ns);
        return true;
    default:
        injector->is_wrecked[fault->job] = true;
        store_relaxed(&faults->mistake, fault->kind == INSTRUCTION_WRONG_KIND ? RANK_MISTAKE_KIND
                                                                              : RANK_MISTAKE_SIZE);
        return true;
    }
}

/* The fraction is of what the scenario's disturbances leave. A cable that they killed stays dead.
 */
static bool set_capacity(const struct injector *injector, uint32_t link, double fraction,
                         struct error *error)
{
    const struct network *network = injector->jobs->network;
    const struct layout_link *cable = &network->layout->links[link];
    const double bps = cable->capacity_bps * fraction *
                       fault_injector_capacity(injector->jobs->scenario, cable->id,
                                               clock_now_ns() - injector->epoch_ns);

    return bps == 0 || (network_set_capacity(network, link, bps, error) &&
                        network_set_capacity(network, link ^ 1, bps, error));
}

static bool set_cut(const struct injector *injector, uint32_t link, bool is_cut,
                    struct error *error)
{
    return network_set_black_hole(injector->jobs->network, link, is_cut, error) &&
           network_set_black_hole(injector->jobs->network, link ^ 1, is_cut, error);
}

static bool apply_to_cable(struct injector *injector, const struct instruction *fault,
                           struct error *error)
{
    const size_t count = injector->jobs->network->layout->link_count / 2;

    if (!injector->cables && !(injector->cables = array_create(count, sizeof *injector->cables)))
        return error_no_memory(error);
    if (fault->kind == INSTRUCTION_CUT) {
        injector->cables[fault->link / 2].is_cut = true;
        return set_cut(injector, fault->link, true, error);
    }
    injector->cables[fault->link / 2].is_slow = true;
    return set_capacity(injector, fault->link, fault->fraction, error);
}

static bool run_flow(void *argument, struct error *error)
{
    const struct flow *flow = argument;

    return fault_injector_send(&flow->disturbance, flow->network, 0, NEVER_NS, error);
}

static bool start_traffic(struct injector *injector, const struct instruction *fault,
                          struct error *error)
{
    struct flow flow = {injector->jobs->network,
                        {.type = DISTURBANCE_TRAFFIC,
                         .at_ns = clock_now_ns(),
                         .until_ns = NEVER_NS,
                         .flow = {.from = fault->from, .to = fault->to},
                         .rate_bps = fault->rate_bps}};

    if (injector->traffic.member_count == MAX_TRAFFIC_FLOWS)
        return error_set(error, "%d flows of traffic run already; `clear` ends them",
                         MAX_TRAFFIC_FLOWS);
    return process_group_add(&injector->traffic, run_flow, &flow, error);
}

bool injector_apply(struct injector *injector, const struct instruction *fault, struct error *error)
{
    if (fault->kind == INSTRUCTION_TRAFFIC)
        return start_traffic(injector, fault, error);
    if (fault->kind == INSTRUCTION_LINK || fault->kind == INSTRUCTION_CUT)
        return apply_to_cable(injector, fault, error);
    return apply_to_job(injector, fault, error);
}

static void clear_job(struct injector *injector, size_t job)
{
    struct training *training = &injector->jobs->trainings[job];

    if (!injector->is_wrecked[job] && !training_is_finished(training)) {
        training_pause(training, 0);
        for (uint32_t rank = 0; rank < job_rank_count(training_script(training)); rank++) {
            struct rank_faults *faults = training_faults(training, rank);

            store_relaxed(&faults->hangs, false);
            store_relaxed(&faults->slowdown_ppm, 0);
            kill(load_relaxed(&faults->pid), SIGCONT);
        }
    }
    injector->killed_ranks[job] = 0;
    injector->is_wrecked[job] = false;
}

bool injector_clear(struct injector *injector, struct error *error)
{
    const struct layout *layout = injector->jobs->network->layout;

    process_group_clear(&injector->traffic);
    for (uint32_t link = 0; injector->cables && link < layout->link_count; link += 2) {
        struct cable_faults *cable = &injector->cables[link / 2];

        if ((cable->is_slow && !set_capacity(injector, link, 1, error)) ||
            (cable->is_cut && !set_cut(injector, link, false, error)))
            return false;
        *cable = (struct cable_faults){0};
    }
    for (size_t job = 0; job < injector->jobs->scenario->job_count; job++)
        clear_job(injector, job);
    return true;
}

/* Whether a job started here could be steered, and what steering does for those that run. */
#include "plugin/doctor/steering.h"

#include "common/base/units.h"
#include "common/wire/message.h"
#include "plugin/nccl/settings.h"

void doctor_check_steering(struct doctor *doctor)
{
    const char *wait = setting_text("TACTUS_ADVICE_WAIT");
    struct error error;

    if (wait && !units_parse_time(wait, &(int64_t){0}, &error))
        doctor_warn(doctor, "steering", "give a time, such as 2s",
                    "TACTUS_ADVICE_WAIT is ignored: %s", error.text);
    if (doctor->uses_our_transport)
        doctor_ok(doctor, "steering", "the %s transport can be steered", doctor->plan.name);
    else if (!doctor->uses_nccl_ib)
        doctor_ok(doctor, "steering",
                  "this transport keeps the ECMP paths that it is hashed to; "
                  "TACTUS_TRANSPORT=tcp or verbs can be steered");
    else if (launch_is_steered())
        doctor_ok(doctor, "steering", "NCCL's own IB transport can be steered, on RoCE v2 ports");
    else
        doctor_ok(doctor, "steering",
                  "NCCL's own IB transport keeps the ECMP paths that it is hashed "
                  "to, unless it is started with `tactus run --steer`");
}

static const char *remedy_of(enum steering_state state)
{
    switch (state) {
    case STEERING_UNSUPPORTED:
        return "start them with `tactus run --steer`, or with TACTUS_TRANSPORT=tcp or verbs";
    case STEERING_UNANSWERED:
        return "let switches send ICMP Time Exceeded, and hosts receive it";
    case STEERING_UNSTEADY:
        return "if switches spray packets or route adaptively, give the fabric `routing: spray`";
    case STEERING_CONTRADICTED:
        return "check that switches hash on the five-tuple alone, and not on the queue pair";
    default:
        return NULL;
    }
}

void steering_judge_status(struct doctor *doctor, const struct status *status)
{
    size_t counts[STEERING_STATES] = {0};
    const char *examples[STEERING_STATES];
    double saving = 0;

    for (size_t i = 0; i < status->job_count; i++) {
        const struct status_steering *steering = &status->jobs[i].steering;

        if (status->jobs[i].ended)
            continue;
        counts[steering->state]++;
        examples[steering->state] = status->jobs[i].name;
        if (steering->state == STEERING_ACTIVE && steering->expected_ratio > 0)
            saving += status_saving(steering->expected_ratio);
    }
    if (counts[STEERING_ACTIVE] > 0)
        doctor_ok(doctor, "steering",
                  "steered jobs: %zu, whose collectives are expected to take %.0f%% less "
                  "time than on hashed paths",
                  counts[STEERING_ACTIVE], 100 * saving / (double)counts[STEERING_ACTIVE]);
    for (enum steering_state state = 0; state < STEERING_STATES; state++) {
        if (counts[state] > 0 && remedy_of(state))
            doctor_warn(doctor, "steering", remedy_of(state), "job %s %s (jobs like it: %zu)",
                        examples[state], steering_state_sentence(state), counts[state]);
    }
}

#include "engine/oracle.h"

#include "engine/group.h"
#include "engine/progress.h"

void engine_set_oracle(struct engine_job *job, const struct profile *profile)
{
    job->view.oracle = profile;
}

double engine_path_rank(const struct engine *engine, const struct engine_job *job)
{
    return engine->policy->path_rank(&job->view);
}

int64_t engine_shift_ns(struct engine *engine, struct engine_job *job, int64_t now_ns)
{
    if (!engine->policy->shift_ns)
        return 0;
    engine->now_ns = now_ns;
    group_rebuild(engine);
    if (!job->group)
        return 0;
    progress_advance_group(engine, job->group);
    return engine->policy->shift_ns(engine->policy_state, &job->group->view, &job->view);
}

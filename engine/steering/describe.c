/* What steering says of a job, for `status`. */
#include "engine/steering/state.h"

#include <math.h>

static enum steering_state state_of(const struct steered_connection *connection, bool may_move)
{
    static const enum steering_state states[PATH_KNOWLEDGES] = {
        [PATHS_PROBING] = STEERING_PROBING,       [PATHS_KNOWN] = STEERING_ACTIVE,
        [PATHS_ONE_SWITCH] = STEERING_NOT_NEEDED, [PATHS_UNANSWERED] = STEERING_UNANSWERED,
        [PATHS_UNSTEADY] = STEERING_UNSTEADY,
    };

    if (connection->is_contradicted)
        return STEERING_CONTRADICTED;
    if (connection->knowledge != PATHS_KNOWN)
        return states[connection->knowledge];
    if (connection->choice_count < 2)
        return STEERING_NOT_NEEDED;
    if (!may_move)
        return STEERING_WATCHING;
    return connection->mobility == MOBILITY_FIXED ? STEERING_PLACED : STEERING_ACTIVE;
}

/* Returns the bytes in a second that it has to send, of those that it may move. */
static double describe_pattern(const struct steering_pattern *pattern,
                               struct status_steering *status)
{
    double mean_bps = 0;

    FOR_EACH_MEMBER(member, pattern) {
        const struct steered_connection *connection = member->connection;
        const enum steering_state state = state_of(connection, pattern->job->may_move);

        if (connection->pattern != pattern || connection->subflow_count == 0)
            continue;
        status->state = state > status->state ? state : status->state;
        status->connections++;
        status->known += subflow_is_known(connection, connection->subflows);
        mean_bps += connection->choice_count > 1 ? connection->mean_bps : 0;
    }
    return mean_bps;
}

void steering_describe_job(const struct steering_job *job, struct status_steering *status)
{
    const struct gain gain = comparison_gain(&job->comparison);
    const struct steering_pattern *pattern;
    double weights = 0;

    *status = (struct status_steering){.state = STEERING_NOT_NEEDED, .moves = job->move_count};
    LIST_FOREACH(pattern, &job->patterns, in_job) {
        const double weight = describe_pattern(pattern, status);

        status->expected_ratio += weight * pattern->expected_ratio;
        weights += pattern->expected_ratio > 0 ? weight : 0;
        if (pattern->has_unsteered && status->state < STEERING_UNSUPPORTED)
            status->state = STEERING_UNSUPPORTED;
    }
    status->expected_ratio = weights > 0 ? status->expected_ratio / weights : 0;
    if (job->may_move && job->phase != CHECK_STEERED)
        status->state = job->phase == CHECK_SPELL ? STEERING_SPELL : STEERING_BACKED_OFF;
    if (isfinite(gain.saved)) {
        status->measured_ratio = 1 - gain.saved;
        status->measured_ci95 = gain.ci95;
    }
}

size_t steering_list_paths(const struct steering *steering, const struct steering_job *job,
                           struct subflow_path *paths, size_t room)
{
    const struct steering_pattern *pattern;
    size_t count = 0;

    LIST_FOREACH(pattern, &job->patterns, in_job) {
        FOR_EACH_MEMBER(member, pattern) {
            const struct steered_connection *connection = member->connection;

            FOR_EACH_SUBFLOW(subflow, connection) {
                if (connection->pattern == pattern && count++ < room)
                    paths[count - 1] = (struct subflow_path){
                        connection->owner,
                        steering->links[connection->ends[END_RECEIVER_POOL]].leaf,
                        subflow->path.port, steering->links[subflow->path.links[0]].hop,
                        connection->is_moving};
            }
        }
    }
    return count;
}

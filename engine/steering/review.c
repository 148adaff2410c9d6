/* Looks at each pattern a few times a second, and has it planned when that is due. */
#include "engine/steering/check.h"
#include "engine/steering/connection.h"
#include "engine/steering/health.h"
#include "engine/steering/pattern.h"
#include "engine/steering/plan.h"

#define REVIEW_NS (250 * MILLISECOND_NS)

/* A pattern is planned once all its paths have been probed, or after so long without them. */
#define MAX_PROBING_NS SECOND_NS

/* Others come and go, so it is planned again after a pause, which doubles each time. */
#define FIRST_PAUSE_NS (250 * MILLISECOND_NS)
#define MAX_PAUSE_NS (16 * SECOND_NS)

/* One slice of work, in the balancer's units; and what reviewing one connection takes of it. */
#define SLICE 60000
#define REVIEW_COST 8

/* Leaves room for orders between slices. */
#define SLICE_PAUSE_NS (100 * MICROSECOND_NS)

/* Returns whether any of them is still being probed. */
static bool review_connections(struct steering *steering, struct steering_pattern *pattern,
                               int64_t now_ns)
{
    const bool allows_moves = check_allows_moves(pattern->job);
    bool is_probing = false;

    FOR_EACH_MEMBER(member, pattern) {
        struct steered_connection *connection = member->connection;

        if (connection->pattern != pattern)
            continue;
        is_probing |= connection->knowledge == PATHS_PROBING;
        if (allows_moves)
            health_randomise_ports(steering, connection, now_ns);
        else if (connection->mobility != MOBILITY_FIXED)
            connection_move(steering, connection, NULL, 0);
        if (connection->is_moving)
            check_note_moving(pattern->job, connection, now_ns);
    }
    return is_probing;
}

static void review(struct steering *steering, struct steering_pattern *pattern, int64_t now_ns)
{
    const bool allows_moves = check_allows_moves(pattern->job);

    pattern_measure_duty(steering, pattern, now_ns);
    timers_set(&steering->reviews, &pattern->review,
               pattern->member_count > 0 ? now_ns + REVIEW_NS : NEVER_NS);

    const bool is_probing = review_connections(steering, pattern, now_ns);

    if (pattern->is_changed || pattern->health_version != steering->health_version ||
        pattern->allowed_moves != allows_moves)
        pattern->pause_ns = 0;
    if (is_probing && now_ns < pattern->changed_ns + MAX_PROBING_NS)
        return;
    if (now_ns < pattern->planned_ns + clock_later(pattern->pause_ns, FIRST_PAUSE_NS) &&
        pattern->solo_bps > 0) {
        pattern_announce_paths(steering, pattern);
        return;
    }
    pattern->is_changed = false;
    pattern->health_version = steering->health_version;
    pattern->allowed_moves = allows_moves;
    pattern->planned_ns = now_ns;
    pattern->pause_ns =
        clock_earlier(clock_later(2 * pattern->pause_ns, FIRST_PAUSE_NS), MAX_PAUSE_NS);
    plan_begin(steering, pattern);
}

void steering_work(struct steering *steering, int64_t now_ns)
{
    if (now_ns < steering->rests_until_ns)
        return;
    for (int64_t budget = SLICE; budget > 0;) {
        struct steering_pattern *due =
            steering->plan.pattern ? NULL : timers_take_due(&steering->reviews, now_ns);

        if (!due && !steering->plan.pattern)
            return;
        if (due) {
            budget -= REVIEW_COST * (int64_t)(due->member_count + PATH_HOPS);
            review(steering, due, now_ns);
        }
        plan_work(steering, &budget, now_ns);
    }
    steering->rests_until_ns = now_ns + SLICE_PAUSE_NS;
}

int64_t steering_deadline_ns(const struct steering *steering)
{
    return clock_later(steering->plan.pattern ? 0 : timers_next_ns(&steering->reviews),
                       steering->rests_until_ns);
}

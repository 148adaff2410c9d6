#include "engine/steering/pattern.h"

#include "common/base/array.h"
#include "engine/steering/connection.h"
#include "engine/steering/links.h"

#include <math.h>
#include <stdlib.h>

/* Until it has been measured, a duty is taken to be this, as if from so long a time. */
#define FIRST_DUTY 0.5
#define FIRST_DUTY_S 2.0
#define DUTY_MEMORY_S 30.0

/* A smaller change in a duty is not worth posting. */
#define SAME_DUTY 0.1

/* The fastest rate is remembered for this long, so that a fault which slows all is still seen. */
#define TOP_MEMORY_S 60.0

struct steering_pattern *steering_add_pattern(struct steering *steering, struct steering_job *job,
                                              void *owner)
{
    if (!timers_reserve(&steering->reviews, steering->pattern_count + 1))
        return NULL;

    struct steering_pattern *pattern = calloc(1, sizeof *pattern);

    if (!pattern)
        return NULL;
    *pattern = (struct steering_pattern){.owner = owner,
                                         .job = job,
                                         .review.owner = pattern,
                                         .duty = FIRST_DUTY,
                                         .duty_span_s = FIRST_DUTY_S};
    LIST_INSERT_HEAD(&job->patterns, pattern, in_job);
    steering->pattern_count++;
    return pattern;
}

static void set_loads(struct steering *steering, struct steered_connection *connection,
                      const struct steering_pattern *pattern, double share)
{
    connection_unpost(steering, connection);
    connection->peak_bps = share * pattern->solo_bps;
    connection->mean_bps = connection->peak_bps * pattern->duty;
    connection->gpu_bps = connection->mean_bps * pattern->job->gpus;
    connection_post(steering, connection);
}

void pattern_post_loads(struct steering *steering, struct steering_pattern *pattern)
{
    pattern->posted_duty = pattern->duty;
    FOR_EACH_MEMBER(member, pattern) {
        if (member->connection->pattern == pattern)
            set_loads(steering, member->connection, pattern, member->share);
    }
}

static void release_members(struct steering *steering, struct steering_pattern *pattern)
{
    if (steering->plan.pattern == pattern)
        steering->plan.pattern = NULL;
    FOR_EACH_MEMBER(member, pattern) {
        if (member->connection->pattern == pattern) {
            set_loads(steering, member->connection, pattern, 0);
            member->connection->pattern = NULL;
        }
        connection_release(steering, member->connection);
    }
    free(pattern->members);
    pattern->members = NULL;
    pattern->member_count = 0;
    pattern->has_unsteered = false;
}

void steering_remove_pattern(struct steering *steering, struct steering_pattern *pattern)
{
    release_members(steering, pattern);
    timers_set(&steering->reviews, &pattern->review, NEVER_NS);
    if (pattern->is_listed)
        TAILQ_REMOVE(&steering->rerouted, pattern, in_rerouted);
    LIST_REMOVE(pattern, in_job);
    steering->pattern_count--;
    free(pattern);
}

/* The links by which it leaves and enters hosts. False where the fabric lacks one. */
static bool find_nics(const struct fabric *fabric, const struct connection *connection,
                      uint32_t links[2])
{
    links[0] = fabric_nic_link(fabric, connection->from, connection->from_nic);
    links[1] = fabric_nic_link(fabric, connection->to, connection->to_nic);
    if (links[0] == FABRIC_NONE || links[1] == FABRIC_NONE)
        return false;
    links[1] ^= 1;
    return true;
}

static double find_nic_bound(struct steering *steering, const struct connection *connections,
                             size_t count)
{
    const struct fabric *fabric = steering->fabric;
    double bound_bps = INFINITY;
    uint32_t links[2];

    for (size_t i = 0; i < count; i++) {
        for (size_t end = 0; end < 2 && find_nics(fabric, &connections[i], links); end++) {
            steering->nic_shares[links[end]] += connections[i].share;
            bound_bps = fmin(bound_bps, fabric->links[links[end]].capacity_bps /
                                            steering->nic_shares[links[end]]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (find_nics(fabric, &connections[i], links))
            steering->nic_shares[links[0]] = steering->nic_shares[links[1]] = 0;
    }
    return bound_bps;
}

/* Leaves out one that crosses no link between switches. */
static void add_member(struct steering *steering, struct steering_pattern *pattern,
                       const struct connection *connection, struct steered_connection *handle)
{
    const struct fabric *fabric = steering->fabric;
    uint32_t links[2];

    if (!(connection->share > 0) || !find_nics(fabric, connection, links) ||
        fabric->links[links[0]].to == fabric->links[links[1]].from)
        return;
    if (!handle) {
        pattern->has_unsteered = true;
        return;
    }
    handle->users++;
    pattern->members[pattern->member_count++] =
        (struct pattern_member){.connection = handle, .share = connection->share};
    if (handle->ends[END_RECEIVER_NIC] != NO_LINK)
        return;
    connection_unpost(steering, handle);
    handle->ends[END_RECEIVER_NIC] = links_find_nic(steering, links[1]);
    handle->ends[END_RECEIVER_POOL] = links_find_pool(steering, fabric->links[links[1]].from, true);
    connection_post(steering, handle);
}

/* A larger pattern can balance itself around a smaller one more easily than the other way round. */
static void claim_members(struct steering *steering, struct steering_pattern *pattern,
                          int64_t now_ns)
{
    FOR_EACH_MEMBER(member, pattern) {
        struct steered_connection *connection = member->connection;

        if (connection->pattern && connection->pattern->member_count <= pattern->member_count)
            continue;
        connection_note_change(steering, connection, now_ns);
        connection_unsettle(steering, connection, now_ns);
        connection->pattern = pattern;
        if (pattern->solo_bps > 0 || connection->peak_bps > 0)
            set_loads(steering, connection, pattern, member->share);
        connection_note_change(steering, connection, now_ns);
    }
}

void steering_update_pattern(struct steering *steering, struct steering_pattern *pattern,
                             const struct connection *connections,
                             struct steered_connection *const *handles, size_t count,
                             int64_t now_ns)
{
    /* A collective whose pattern changes is begun again, and would pass for two short ones. */
    pattern->job->unsettled_ns = now_ns;
    release_members(steering, pattern);
    pattern->nic_bound_bps = find_nic_bound(steering, connections, count);
    if (isfinite(pattern->nic_bound_bps) && pattern->nic_bound_bps > 0)
        pattern->members = array_create(count, sizeof *pattern->members);
    for (size_t i = 0; pattern->members && i < count; i++)
        add_member(steering, pattern, &connections[i], handles[i]);
    if (pattern->review.place == 0 && pattern->member_count > 0) {
        pattern->reviewed_ns = now_ns;
        timers_set(&steering->reviews, &pattern->review, now_ns);
    }
    claim_members(steering, pattern, now_ns);
}

void pattern_measure_duty(struct steering *steering, struct steering_pattern *pattern,
                          int64_t now_ns)
{
    const double elapsed_s = clock_seconds(now_ns - pattern->reviewed_ns);
    double peak_bps = 0;

    claim_members(steering, pattern, now_ns);
    FOR_EACH_MEMBER(member, pattern)
        peak_bps += member->connection->pattern == pattern ? member->connection->peak_bps : 0;
    if (peak_bps > 0) {
        pattern->duty =
            (pattern->duty * pattern->duty_span_s + 8 * pattern->sent_bytes / peak_bps) /
            (pattern->duty_span_s + elapsed_s);
        pattern->duty = fmin(pattern->duty, 1);
        pattern->duty_span_s = fmin(pattern->duty_span_s + elapsed_s, DUTY_MEMORY_S);
    }
    pattern->top_bps *= exp(-elapsed_s / TOP_MEMORY_S);
    pattern->sent_bytes = 0;
    pattern->reviewed_ns = now_ns;
    if (fabs(pattern->duty - pattern->posted_duty) > SAME_DUTY * pattern->duty)
        pattern_post_loads(steering, pattern);
}

static bool shares_connections(const struct steering_pattern *user,
                               const struct steering_pattern *pattern)
{
    FOR_EACH_MEMBER(member, user) {
        if (member->connection->pattern == pattern)
            return true;
    }
    return false;
}

void pattern_announce_paths(struct steering *steering, struct steering_pattern *pattern)
{
    struct steering_pattern *user;

    if (!pattern->has_new_paths)
        return;
    pattern->has_new_paths = false;
    LIST_FOREACH(user, &pattern->job->patterns, in_job) {
        if (user->is_listed || !shares_connections(user, pattern))
            continue;
        user->is_listed = true;
        TAILQ_INSERT_TAIL(&steering->rerouted, user, in_rerouted);
    }
}

void *steering_next_rerouted(struct steering *steering)
{
    struct steering_pattern *pattern = TAILQ_FIRST(&steering->rerouted);

    if (!pattern)
        return NULL;
    TAILQ_REMOVE(&steering->rerouted, pattern, in_rerouted);
    pattern->is_listed = false;
    return pattern->owner;
}

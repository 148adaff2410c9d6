#include "scheduler/core/health_paths.h"

#include "model/traffic/router.h"
#include "scheduler/core/connections.h"
#include "scheduler/core/nics.h"

#include <math.h>

#define USERS_LIFETIME_NS (5 * SECOND_NS)

/* Background traffic that takes less than this part of a link slows nobody much. */
#define NOTABLE_BACKGROUND 0.1
#define MAX_BACKGROUND 0.95

/* Where a link's stated speed is wrong, a load this far above all that jobs send still shows it. */
#define UNEXPLAINED_LOAD 1.5

/* A member that sends less than this is in nobody's way. */
#define MIN_SENDING_BPS 1e6

/* Masks for a link's number: one keeps it, and the other makes it its cable's first. */
#define BY_LINK UINT32_MAX
#define BY_CABLE (UINT32_MAX - 1)

/* How many of some things cross a link, each of which may come several times in a row. */
struct tally {
    uint32_t link;
    uint32_t count;
    const void *last;

    /* Of jobs: the most that their members may be sending over it. */
    double peak_bps;
    const struct cluster_member *last_member;
};

struct search {
    const struct health_paths *paths;
    const struct scheduler_context *context;
    const struct cluster_job *job;
    struct router *router;
    uint32_t mask;
    struct map tallies; /* by link */
    double nearby_background;
};

static struct tally *tally(struct map *tallies, uint32_t link, const void *thing)
{
    struct tally *entry = map_get_or_add(tallies, &link, sizeof link, sizeof *entry);

    if (!entry)
        return NULL;
    entry->link = link;
    entry->count += entry->last != thing;
    entry->last = thing;
    return entry;
}

static struct route route_of(struct router *router, const struct connection *connection)
{
    struct route route;
    struct error ignored; /* the job's status says that it has no route */

    return router_find(router, connection, &route, &ignored) ? route : (struct route){0};
}

/* A bad connection may cross any link of its routes. A sound one clears only those that it must. */
static void follow(struct search *search, const struct connection *connection,
                   const struct rank_pair *pair, bool is_sound)
{
    const struct route route = route_of(search->router, connection);

    for (size_t i = 0; i < route.hop_count; i++) {
        const uint32_t link = route.hops[i].link & search->mask;
        struct tally *entry = map_get(&search->tallies, &link, sizeof link);

        if (!is_sound)
            tally(&search->tallies, link, pair);
        else if (entry && route.hops[i].fraction == 1)
            entry->count = 0;
    }
}

static void follow_send(struct search *search, const struct cluster_member *from,
                        const struct cluster_member *to, const struct report_send *send,
                        const struct rank_pair *pair, bool is_sound)
{
    const uint32_t from_nic = nics_sending_link(from, send);
    const struct connection connection = {
        .from = from->session->node,
        .to = to->session->node,
        .from_nic = (uint16_t)from_nic,
        .to_nic = (uint16_t)nics_receiving_link(search->context, to, send, from_nic),
        .share = 1};
    struct connection parts[MAX_SUBFLOWS];
    const size_t count =
        steering_split(engine_steering(search->context->engine),
                       connections_handle(from->session, send->connection), &connection, parts);

    for (size_t i = 0; i < count; i++)
        follow(search, &parts[i], pair, is_sound);
}

/* False where its path is unknown. */
static bool follow_pair(struct search *search, const struct rank_pair *pair, bool is_sound)
{
    const struct cluster_member *from =
        cluster_find_rank(search->job, pair->communicator, pair->from);
    const struct cluster_member *to = cluster_find_rank(search->job, pair->communicator, pair->to);
    bool has_sends = false;

    if (!from || !to || from->session->node == FABRIC_NONE || to->session->node == FABRIC_NONE)
        return false;
    for (const struct member_sends *sends = from->sends; sends < from->sends + COLLECTIVE_KINDS;
         sends++) {
        for (size_t i = 0; i < sends->count; i++) {
            if (sends->items[i].peer != pair->to)
                continue;
            follow_send(search, from, to, &sends->items[i], pair, is_sound);
            has_sends = true;
        }
    }
    /* Small collectives report no sends, but most ways out of a host with one NIC are alike. */
    if (has_sends || search->context->fabric->nodes[from->session->node].link_count != 1)
        return has_sends;
    follow_send(search, from, to, &(struct report_send){.peer = pair->to, .is_nic_unknown = true},
                pair, is_sound);
    return true;
}

/* The part of a link, or else of its load, that is background traffic; 0 where that is little. */
static double background_share(const struct health_paths *paths, uint32_t link)
{
    const struct scheduler_context *context = paths->registry->context;
    const struct tally *users = map_get(&paths->users, &link, sizeof link);
    const double share = engine_link_estimate(context->engine, link).background_bps /
                         context->fabric->links[link].capacity_bps;
    struct link_figures figures;

    if (share > NOTABLE_BACKGROUND)
        return fmin(share, MAX_BACKGROUND);
    if (users && link_stats_look_up(&paths->links->stats, link, context->now_ns, &figures) &&
        figures.load_bps > UNEXPLAINED_LOAD * users->peak_bps)
        return fmin(1 - users->peak_bps / figures.load_bps, MAX_BACKGROUND);
    return 0;
}

static void drop_tally(struct search *search, struct tally *entry)
{
    map_remove(&search->tallies, &entry->link, sizeof entry->link);
    free(entry);
}

/* Leaves the links that all bad connections may cross, and no sound one does. */
static void intersect(struct search *search, const struct path_question *question, uint32_t mask)
{
    struct tally *entry;
    uint32_t count = 0;

    search->mask = mask;
    for (size_t i = 0; i < question->bad_count; i++)
        count += follow_pair(search, &question->bad[i], false);
    for (size_t i = 0; i < question->sound_count; i++)
        follow_pair(search, &question->sound[i], true);
    MAP_FOR_EACH(entry, &search->tallies) {
        /* Traffic the other way delays acknowledgements. */
        const double share = fmax(background_share(search->paths, entry->link),
                                  background_share(search->paths, entry->link ^ 1));

        search->nearby_background = fmax(search->nearby_background, share);
        if (entry->count < count)
            drop_tally(search, entry);
    }
}

static bool is_degraded(const struct health_paths *paths, uint32_t link)
{
    const struct scheduler_context *context = paths->registry->context;
    struct link_figures figures;

    return link_stats_look_up(&paths->links->stats, link, context->now_ns, &figures) &&
           (figures.state == LINK_DOWN || engine_link_estimate(context->engine, link).is_proven ||
            (context->sole_switch == FABRIC_NONE &&
             figures.speed_bps < context->fabric->links[link].capacity_bps));
}

/* Where counters show some of the links to be degraded, leaves only those. */
static bool keep_degraded(const struct health_paths *paths, struct search *search)
{
    struct tally *entry;
    bool has_any = false;

    MAP_FOR_EACH(entry, &search->tallies) {
        entry->count =
            is_degraded(paths, entry->link) || is_degraded(paths, entry->link | ~search->mask);
        has_any |= entry->count > 0;
    }
    MAP_FOR_EACH(entry, &search->tallies) {
        if (has_any && entry->count == 0)
            drop_tally(search, entry);
    }
    return has_any;
}

/* The name of the host at an end of the link, if a bad connection has its end there too. */
static const char *host_at(const struct search *search, const struct rank_pair *pair, uint32_t link)
{
    const struct fabric_link *ends = &search->context->fabric->links[link];
    const uint32_t ranks[] = {pair->from, pair->to};

    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        const struct cluster_member *member =
            cluster_find_rank(search->job, pair->communicator, ranks[i]);

        if (member && (member->session->node == ends->from || member->session->node == ends->to))
            return member->session->host;
    }
    return NULL;
}

/* Without a fabric, or counters that prove it, the links that are left say nothing of a NIC. */
static const char *find_nic_host(const struct search *search, const struct path_question *question,
                                 bool is_conclusive)
{
    const struct tally *entry;
    const char *sole_host = NULL;
    bool is_sole = true;
    bool has_common = false;

    if (!is_conclusive || map_count(&search->tallies) == 0)
        return question->common_host;
    MAP_FOR_EACH(entry, &search->tallies) {
        const char *host = host_at(search, question->bad, entry->link);

        has_common |= host && question->common_host && strcmp(host, question->common_host) == 0;
        is_sole &= host && (!sole_host || host == sole_host);
        sole_host = host;
    }
    if (is_sole)
        return sole_host;
    return has_common ? question->common_host : NULL;
}

static void add_user(struct health_paths *paths, uint32_t link, const struct cluster_member *member)
{
    struct tally *entry = tally(&paths->users, link, member->job);

    if (entry && entry->last_member != member) {
        entry->peak_bps += member->peak_bps;
        entry->last_member = member;
    }
}

static bool count_member(struct health_paths *paths, struct router *router,
                         const struct cluster_member *member)
{
    if (!member->session || !member->communicator || member->peak_bps < MIN_SENDING_BPS)
        return false;
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        const size_t count = flows_of_member(paths->flows, member, kind, FLOWS_OF_PAYLOAD);

        for (size_t i = 0; i < count; i++) {
            const struct route route = route_of(router, &paths->flows->items[i]);

            for (size_t hop = 0; hop < route.hop_count; hop++)
                add_user(paths, route.hops[hop].link, member);
        }
    }
    return true;
}

static void count_users(struct health_paths *paths, struct router *router)
{
    const struct scheduler_context *context = paths->registry->context;
    const struct cluster_member *member;
    const struct cluster_job *job;

    if (paths->counted_fabric == context->fabric &&
        context->now_ns - paths->counted_ns < USERS_LIFETIME_NS)
        return;
    map_free_values(&paths->users);
    paths->sending_jobs = 0;
    paths->counted_fabric = context->fabric;
    paths->counted_ns = context->now_ns;
    MAP_FOR_EACH(job, &paths->registry->jobs) {
        bool is_sending = false;

        LIST_FOREACH(member, &job->members, in_job)
            is_sending |= count_member(paths, router, member);
        paths->sending_jobs += is_sending || map_count(&job->transfers) > 0;
    }
}

/* The streams of background traffic that the hosts of a switch send, which may go on from there. */
static uint32_t count_background(const struct health_paths *paths, uint32_t node)
{
    const struct scheduler_context *context = paths->registry->context;
    const struct fabric_node *near = &context->fabric->nodes[node];
    uint32_t count = 0;

    for (size_t i = 0; i < near->link_count; i++)
        count += context->fabric->nodes[context->fabric->links[near->links[i]].to].is_host &&
                 background_share(paths, near->links[i] ^ 1) > 0;
    return count;
}

static void add_neighbours(const struct health_paths *paths, uint32_t link,
                           struct path_answer *answer)
{
    const struct scheduler_context *context = paths->registry->context;
    const struct tally *users = map_get(&paths->users, &link, sizeof link);
    const bool is_measured = !isnan(engine_link_estimate(context->engine, link).background_bps);
    const uint32_t count =
        (users ? users->count - 1 : 0) +
        (is_measured ? 0 : count_background(paths, context->fabric->links[link].from));

    answer->has_background |= background_share(paths, link) > 0;
    answer->other_jobs = count > answer->other_jobs ? count : answer->other_jobs;
}

static void name_link(struct named_links *named, const struct fabric *fabric, uint32_t link)
{
    char *name =
        named->count < HEALTH_MAX_NAMED ? strdup(fabric_link_name(fabric, link).text) : NULL;

    if (name)
        named->items[named->count++].name = name;
}

struct path_answer health_paths_examine(struct health_paths *paths, const struct cluster_job *job,
                                        const struct path_question *question,
                                        struct named_links *named)
{
    const struct scheduler_context *context = paths->registry->context;
    const bool has_fabric = context->sole_switch == FABRIC_NONE;
    struct search search = {
        .paths = paths, .context = context, .job = job, .router = router_create(context->fabric)};
    struct path_answer answer = {.nic_host = question->common_host};
    const struct tally *entry;

    named_links_clear(named);
    if (!search.router)
        return answer;
    count_users(paths, search.router);
    intersect(&search, question, BY_LINK);
    if (map_count(&search.tallies) == 0)
        intersect(&search, question, BY_CABLE);
    /* A connection that sends little may be spared by a link that slows the others. */
    if (map_count(&search.tallies) == 0 && question->sound_count > 0)
        intersect(&search,
                  &(struct path_question){.bad = question->bad, .bad_count = question->bad_count},
                  BY_CABLE);
    answer.nearby_background = search.nearby_background;
    answer.is_degraded = keep_degraded(paths, &search);
    answer.nic_host = find_nic_host(&search, question, has_fabric || answer.is_degraded);
    MAP_FOR_EACH(entry, &search.tallies) {
        for (uint32_t link = entry->link; link <= (entry->link | ~search.mask); link++) {
            add_neighbours(paths, link, &answer);
            if (has_fabric)
                name_link(named, context->fabric, link);
        }
    }
    /* Where the links are unknown, any job may share them. */
    if (!answer.nic_host && (!has_fabric || map_count(&search.tallies) == 0))
        answer.other_jobs = (paths->sending_jobs > 0 ? paths->sending_jobs - 1 : 0) +
                            (has_fabric ? 0 : count_background(paths, context->sole_switch));
    map_free_values(&search.tallies);
    router_destroy(search.router);
    return answer;
}

void health_paths_clear(struct health_paths *paths)
{
    map_free_values(&paths->users);
}

void named_links_clear(struct named_links *links)
{
    while (links->count > 0)
        free((char *)links->items[--links->count].name);
}

#include "scheduler/core/links.h"

#include "scheduler/admin/query.h"
#include "scheduler/core/nics.h"
#include "scheduler/recording/journal.h"

#include <inttypes.h>

/* Two clocks part by less than one in this many, even while NTP slews both. */
#define DRIFT_DIVISOR 1000

/* A sample of the port that `link` leaves from speaks for the reverse link too. */
static void take_sample(struct cluster *cluster, uint32_t link, struct counter_source sender,
                        const struct port_sample *sample, int64_t lifetime_ns)
{
    const struct counter_source receiver = {sender.kind == SOURCE_SENDING_NIC ? SOURCE_RECEIVING_NIC
                                                                       : SOURCE_SCRAPED_RECEIVER,
                                     sender.id};

    for (enum port_direction direction = 0; direction < PORT_DIRECTIONS; direction++) {
        const bool is_outward = direction == PORT_OUTWARD;
        const uint32_t own_link = is_outward ? link : link ^ 1;
        struct link_sample own = port_link_sample(sample, direction, cluster->now_ns);

        own.lifetime_ns = lifetime_ns;
        if (own.age_ns >= lifetime_ns ||
            !link_stats_offer(&cluster->link_stats, own_link, is_outward ? sender : receiver, &own,
                              cluster->now_ns))
            continue;
        engine_sample_link(cluster->engine, own_link, &own, cluster->now_ns);
        journal_link(cluster, own_link, &own);
    }
}

void scheduler_take_scraped(struct cluster *cluster, size_t target, uint32_t link,
                            const struct port_sample *sample, int64_t lifetime_ns, int64_t now_ns)
{
    cluster->now_ns = now_ns;
    take_sample(cluster, link, (struct counter_source){SOURCE_SCRAPED_SENDER, target}, sample,
                lifetime_ns);
}

void scheduler_note_target(struct cluster *cluster, size_t target, const char *fault)
{
    char *known = map_get(&cluster->scrape_faults, &target, sizeof target);

    if (known && fault && strcmp(known, fault) == 0)
        return;
    map_remove(&cluster->scrape_faults, &target, sizeof target);
    free(known);
    if (!fault)
        return;
    log_warning(cluster->options.log, "%s", fault);

    char *copy = strdup(fault);

    if (copy && !map_put(&cluster->scrape_faults, &target, sizeof target, copy))
        free(copy);
}

void links_clear(struct cluster *cluster)
{
    map_free_values(&cluster->scrape_faults);
    link_stats_clear(&cluster->link_stats);
}

bool links_match_nics(const struct cluster *cluster, const struct session *session,
                      struct error *error)
{
    if (session->nic_count == 0 || session->node == FABRIC_NONE ||
        cluster->sole_switch != FABRIC_NONE)
        return true;

    const size_t link_count = cluster->fabric->nodes[session->node].link_count;

    for (uint32_t nic = 0; nic < session->nic_count; nic++) {
        if (nics_link_of_listed(cluster, session, nic) != NIC_NO_LINK)
            return true;
    }
    return error_set(error,
                     "the links of %s are unknown: the fabric gives it %zu, and its agent reads "
                     "%" PRIu32 " NICs; list one for each link with `tactus agent --nics`",
                     session->host, link_count, session->nic_count);
}

/* Their capacity waits for a job, whose plugin knows best what it may use. */
static void plug_in(struct cluster *cluster, const struct session *session)
{
    struct error ignored; /* the samples then have no link */

    while (cluster->fabric->nodes[session->node].link_count < session->nic_count &&
           fabric_add_cable(cluster->fabric, session->node, cluster->sole_switch, 0, &ignored))
        continue;
}

/*
 * The report's stamp by our clock. Going by the quickest report so far, and not by this one's
 * arrival, keeps a report that has waited in a queue from passing for fresh.
 */
static int64_t localise(const struct cluster *cluster, struct session *session, int64_t stamp_ns)
{
    const int64_t offset_ns = cluster->now_ns - stamp_ns;
    const int64_t drift_ns = (cluster->now_ns - session->offset_taken_ns) / DRIFT_DIVISOR;

    session->clock_offset_ns = session->offset_taken_ns == 0
                                   ? offset_ns
                                   : clock_earlier(offset_ns, session->clock_offset_ns + drift_ns);
    session->offset_taken_ns = cluster->now_ns;
    return stamp_ns + session->clock_offset_ns;
}

static bool place_nics(struct cluster *cluster, struct session *session, uint32_t nic_count)
{
    const bool is_new = nic_count != session->nic_count;
    struct error error;

    session->nic_count = nic_count;
    if (session->node == FABRIC_NONE)
        return false;
    if (cluster->sole_switch != FABRIC_NONE)
        plug_in(cluster, session);
    if (links_match_nics(cluster, session, &error))
        return true;
    if (is_new)
        log_warning(cluster->options.log, "%s", error.text);
    return false;
}

void links_take_report(struct cluster *cluster, struct session *session,
                       const struct report *report)
{
    const int64_t stamp_ns = localise(cluster, session, report->stamp_ns);
    int64_t ends_ns[MESSAGE_MAX_NICS];
    int64_t measured_ns = stamp_ns;

    if (report->nics == 0 || report->nics > MESSAGE_MAX_NICS)
        return;
    session->has_links = place_nics(cluster, session, report->nics);
    if (!session->has_links)
        return;
    for (uint32_t nic = 0; nic < report->nics; nic++)
        ends_ns[nic] = stamp_ns;
    for (size_t i = 0; i < report->sample_count; i++) {
        const struct fabric_node *host = &cluster->fabric->nodes[session->node];
        const struct port_sample sample = port_from_report(&report->samples[i], stamp_ns);
        const uint32_t nic = report->samples[i].nic;
        const uint32_t link = nics_link_of_listed(cluster, session, nic);

        if (nic >= report->nics || link == NIC_NO_LINK)
            continue;
        take_sample(cluster, host->links[link], (struct counter_source){SOURCE_SENDING_NIC, session->id},
                    &sample, session->timeout_ns);
        ends_ns[nic] = sample.end_ns;
    }
    for (uint32_t nic = 0; nic < report->nics; nic++)
        measured_ns = clock_earlier(measured_ns, ends_ns[nic]);
    session->measured_ns = measured_ns;
    query_note_sample(cluster, session);
}

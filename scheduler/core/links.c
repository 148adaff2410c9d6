#include "scheduler/core/links.h"

#include "common/base/units.h"
#include "scheduler/core/nics.h"

#include <inttypes.h>

/* Two clocks part by less than one in this many, even while NTP slews both. */
#define DRIFT_DIVISOR 1000

void links_take_sample(struct links *links, uint32_t link, struct counter_source sender,
                       const struct port_sample *sample, int64_t lifetime_ns)
{
    const struct counter_source receiver = {
        sender.kind == SOURCE_SENDING_NIC ? SOURCE_RECEIVING_NIC : SOURCE_SCRAPED_RECEIVER,
        sender.id};

    for (enum port_direction direction = 0; direction < PORT_DIRECTIONS; direction++) {
        const bool is_outward = direction == PORT_OUTWARD;
        const uint32_t own_link = is_outward ? link : link ^ 1;
        struct link_sample own = port_link_sample(sample, direction, links->context->now_ns);

        own.lifetime_ns = lifetime_ns;
        if (own.age_ns >= lifetime_ns ||
            !link_stats_offer(&links->stats, own_link, is_outward ? sender : receiver, &own,
                              links->context->now_ns))
            continue;
        engine_sample_link(links->context->engine, own_link, &own, links->context->now_ns);
        journal_link(links->journal, own_link, &own);
    }
}

void links_note_target(struct links *links, size_t target, const char *fault)
{
    char *known = map_get(&links->scrape_faults, &target, sizeof target);

    if (known && fault && strcmp(known, fault) == 0)
        return;
    map_remove(&links->scrape_faults, &target, sizeof target);
    free(known);
    if (!fault)
        return;
    log_warning(links->context->log, "%s", fault);

    char *copy = strdup(fault);

    if (copy && !map_put(&links->scrape_faults, &target, sizeof target, copy))
        free(copy);
}

bool links_check_capacity(const struct links *links, uint32_t link, struct error *error)
{
    const struct fabric *fabric = links->context->fabric;
    const struct fabric_link *given = &fabric->links[link];
    const double seen_bps = engine_link_raised_bps(links->context->engine, link);
    const char *remedy = "correct --uplinks or --uplink, or the fabric file";

    if (seen_bps == 0)
        return true;
    if (links->context->sole_switch != FABRIC_NONE)
        remedy = "its NIC reports too low a speed, so describe it with --fabric";
    else if (fabric->nodes[given->from].is_host || fabric->nodes[given->to].is_host)
        remedy = "correct --host-link or --nics, or the fabric file";
    return error_set(error,
                     "link %s is reported to have carried %s, though it is said to have %s; %s",
                     fabric_link_name(fabric, link).text, units_rate(seen_bps).text,
                     units_rate(given->capacity_bps).text, remedy);
}

void links_sweep(const struct links *links)
{
    struct error fault;

    for (uint32_t link; engine_next_raised_link(links->context->engine, &link);) {
        if (!links_check_capacity(links, link, &fault))
            log_warning(links->context->log, "%s", fault.text);
    }
}

void links_clear(struct links *links)
{
    map_free_values(&links->scrape_faults);
    link_stats_clear(&links->stats);
}

bool links_match_nics(const struct links *links, const struct session *session, struct error *error)
{
    if (session->nic_count == 0 || session->node == FABRIC_NONE ||
        links->context->sole_switch != FABRIC_NONE)
        return true;

    const size_t link_count = links->context->fabric->nodes[session->node].link_count;

    for (uint32_t nic = 0; nic < session->nic_count; nic++) {
        if (nics_link_of_listed(links->context, session, nic) != NIC_NO_LINK)
            return true;
    }
    return error_set(error,
                     "the links of %s are unknown: the fabric gives it %zu, and its agent reads "
                     "%" PRIu32 " NICs; list one for each link with `tactus agent --nics`",
                     session->host, link_count, session->nic_count);
}

/* Their capacity waits for a job, whose plugin knows best what it may use. */
static void plug_in(struct links *links, const struct session *session)
{
    struct error ignored; /* the samples then have no link */

    while (links->context->fabric->nodes[session->node].link_count < session->nic_count &&
           fabric_add_cable(links->context->fabric, session->node, links->context->sole_switch, 0,
                            &ignored))
        continue;
}

/*
 * The report's stamp by our clock. Going by the quickest report so far, and not by this one's
 * arrival, keeps a report that has waited in a queue from passing for fresh.
 */
static int64_t localise(const struct links *links, struct session *session, int64_t stamp_ns)
{
    const int64_t offset_ns = links->context->now_ns - stamp_ns;
    const int64_t drift_ns = (links->context->now_ns - session->offset_taken_ns) / DRIFT_DIVISOR;

    session->clock_offset_ns = session->offset_taken_ns == 0
                                   ? offset_ns
                                   : clock_earlier(offset_ns, session->clock_offset_ns + drift_ns);
    session->offset_taken_ns = links->context->now_ns;
    return stamp_ns + session->clock_offset_ns;
}

static bool place_nics(struct links *links, struct session *session, uint32_t nic_count)
{
    const bool is_new = nic_count != session->nic_count;
    struct error error;

    session->nic_count = nic_count;
    if (session->node == FABRIC_NONE)
        return false;
    if (links->context->sole_switch != FABRIC_NONE)
        plug_in(links, session);
    if (links_match_nics(links, session, &error))
        return true;
    if (is_new)
        log_warning(links->context->log, "%s", error.text);
    return false;
}

void links_take_report(struct links *links, struct session *session, const struct report *report)
{
    const int64_t stamp_ns = localise(links, session, report->stamp_ns);
    int64_t ends_ns[MESSAGE_MAX_NICS];
    int64_t measured_ns = stamp_ns;

    if (report->nics == 0 || report->nics > MESSAGE_MAX_NICS)
        return;
    session->has_links = place_nics(links, session, report->nics);
    if (!session->has_links)
        return;
    for (uint32_t nic = 0; nic < report->nics; nic++)
        ends_ns[nic] = stamp_ns;
    for (size_t i = 0; i < report->sample_count; i++) {
        const struct fabric_node *host = &links->context->fabric->nodes[session->node];
        const struct port_sample sample = port_from_report(&report->samples[i], stamp_ns);
        const uint32_t nic = report->samples[i].nic;
        const uint32_t link = nics_link_of_listed(links->context, session, nic);

        if (nic >= report->nics || link == NIC_NO_LINK)
            continue;
        links_take_sample(links, host->links[link],
                          (struct counter_source){SOURCE_SENDING_NIC, session->id}, &sample,
                          session->timeout_ns);
        ends_ns[nic] = sample.end_ns;
    }
    for (uint32_t nic = 0; nic < report->nics; nic++)
        measured_ns = clock_earlier(measured_ns, ends_ns[nic]);
    session->measured_ns = measured_ns;
}

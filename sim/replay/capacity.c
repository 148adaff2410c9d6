#include "sim/replay/capacity.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * A stretch during which a link always had something to send. Its mean rate cannot exceed the
 * capacity, and equals it if the link was the bottleneck, however the collectives shared it.
 */
struct busy_spell {
    int64_t start_ns;
    int64_t end_ns;
    double bytes;
    double peak_bps; /* over the spells before this one */
};

static void end_spell(struct busy_spell *spell)
{
    if (spell->end_ns > spell->start_ns)
        spell->peak_bps = fmax(spell->peak_bps,
                               8 * spell->bytes / clock_seconds(spell->end_ns - spell->start_ns));
}

static void add_traffic(struct busy_spell *spell, const struct history_collective *collective,
                        double bytes)
{
    if (collective->ready_ns > spell->end_ns) {
        end_spell(spell);
        *spell = (struct busy_spell){.start_ns = collective->ready_ns, .peak_bps = spell->peak_bps};
    }
    spell->end_ns = clock_later(spell->end_ns, collective->done_ns);
    spell->bytes += bytes;
}

static bool route_patterns(struct history *history, struct error *error)
{
    struct router *router = router_create(&history->fabric);
    struct link_loads loads = {0};
    bool ok = router || error_no_memory(error);

    for (struct history_pattern *each = history->patterns; ok && each; each = each->next) {
        ok = link_loads_compute(&loads, router, each->flows, each->flow_count, error) &&
             ((each->loads = array_create(loads.count, sizeof *each->loads)) ||
              error_no_memory(error));
        for (; ok && each->load_count < loads.count; each->load_count++)
            each->loads[each->load_count] = loads.links[each->load_count];
    }
    link_loads_clear(&loads);
    router_destroy(router);
    return ok;
}

static void find_peaks(const struct history *history, struct history_collective *all,
                       struct busy_spell *spells)
{
    const struct fabric *fabric = &history->fabric;
    size_t count = 0;

    for (const struct history_job *job = history->jobs; job < history->jobs + history->job_count;
         job++) {
        for (size_t i = 0; i < job->count; i++, count++) {
            /* The hosts that came early may have sent some of it, so their wait counts as busy. */
            all[count] = job->collectives[i];
            all[count].ready_ns -= all[count].late_ns;
        }
    }
    qsort(all, count, sizeof *all, history_compare_readiness);
    for (const struct history_collective *collective = all; collective < all + count;
         collective++) {
        for (size_t i = 0; i < collective->pattern->load_count; i++) {
            const struct loaded_link *load = &collective->pattern->loads[i];

            add_traffic(&spells[load->link], collective,
                        (double)collective->bytes * load->mean / fabric->goodput);
        }
    }
}

static bool assign_peaks(struct fabric *fabric, struct busy_spell *spells, struct notes *notes,
                         struct error *error)
{
    double highest_bps = 0;
    size_t count = 0;

    for (size_t i = 0; i < fabric->link_count; i++) {
        end_spell(&spells[i]);
        highest_bps = fmax(highest_bps, spells[i].peak_bps);
    }
    if (highest_bps == 0)
        return error_set(error,
                         "it gives neither the links' capacities nor a rate to take for them");
    for (size_t i = 0; i < fabric->link_count; i++) {
        const double peak_bps = fmax(spells[i].peak_bps, spells[i ^ 1].peak_bps);

        if (fabric->links[i].capacity_bps > 0)
            continue;
        fabric->links[i].capacity_bps = peak_bps > 0 ? peak_bps : highest_bps;
        count++;
    }
    notes_add(
        notes,
        "the capacity of %zu links is unknown; took the peak recorded rate of each, at most %s",
        count, units_rate(highest_bps).text);
    return true;
}

static bool has_unknown_link(const struct fabric *fabric)
{
    for (size_t i = 0; i < fabric->link_count; i++) {
        if (fabric->links[i].capacity_bps == 0)
            return true;
    }
    return false;
}

bool capacity_fill_in(struct history *history, struct notes *notes, struct error *error)
{
    if (!has_unknown_link(&history->fabric))
        return true;

    struct history_collective *all = calloc(history->collective_count + 1, sizeof *all);
    struct busy_spell *spells = calloc(history->fabric.link_count + 1, sizeof *spells);
    bool is_done = all && spells ? route_patterns(history, error) : error_no_memory(error);

    if (is_done) {
        find_peaks(history, all, spells);
        is_done = assign_peaks(&history->fabric, spells, notes, error);
    }
    free(spells);
    free(all);
    return is_done;
}

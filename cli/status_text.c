#include "cli/status_text.h"

#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>

struct text status_text_of_name(const char *job, const char *tenant)
{
    return tenant ? text_format("%s (%s)", job, tenant) : text_format("%s", job);
}

static struct text text_of_fault(const struct health *health)
{
    const char *state = health_state_code(health_state_of(health->cause));
    const char *cause = health_cause_code(health->cause);
    const size_t more = health->rank_count + health->more_ranks - 1;

    if (health->rank_count == 0)
        return text_format("%s: %s", state, cause);
    return text_format("%s: %s, rank %" PRIu32 " on %s%s", state, cause, health->ranks[0].rank,
                       health->ranks[0].host,
                       more > 0 ? text_format(" and %zu more", more).text : "");
}

struct text status_text_of_job(const struct status_job *job)
{
    if (job->ended)
        return text_format("ended");
    if (health_state_of(job->health.cause) != HEALTH_OK)
        return text_of_fault(&job->health);
    if (job->limit_bps > 0)
        return text_format("limited to %s%s", units_rate((double)job->limit_bps).text,
                           job->unpaced_chunks > 0 ? ", but some sends could not be paced" : "");
    if (job->bypass != BYPASS_NONE)
        return text_format("not paced: %s", job->bypass_text);
    return text_format("%s", job->mode == MODE_ACTIVE ? "coordinated" : "shadowed");
}

static bool is_down(const struct status_link *link)
{
    return link->state == LINK_DOWN;
}

static const char *speed_of(const struct status_link *link)
{
    if (link->nominal_bps > 0)
        return " (slower than its speed)";
    if (link->is_estimated)
        return " (slower than its speed, unless its hosts are slow)";
    return link->is_raised ? " (faster than the fabric says)" : "";
}

struct text status_text_of_link(const struct status_link *link)
{
    const char *condition = link->congested ? " (congested)" : "";
    const struct text background =
        text_format(" (%s of background traffic)", units_rate(link->background_bps).text);

    return text_format("%s%s%s", is_down(link) ? " (down)" : condition, speed_of(link),
                       link->background_bps > 0 ? background.text : "");
}

static double use_of(const struct status_link *link)
{
    if (is_down(link))
        return INFINITY;
    return link->capacity_bps > 0 ? link->load_bps / link->capacity_bps : 0;
}

size_t status_find_busiest(const struct status *status, const struct status_link **busiest,
                           size_t max_count)
{
    size_t count = 0;

    for (size_t i = 0; i < status->link_count; i++) {
        const struct status_link *link = &status->links[i];
        size_t place = count;

        if (link->source == LINK_SOURCE_NONE)
            continue;
        for (; place > 0 && use_of(busiest[place - 1]) < use_of(link); place--)
            busiest[place] = busiest[place - 1];
        busiest[place] = link;
        count += count < max_count;
    }
    return count;
}

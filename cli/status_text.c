#include "cli/status_text.h"

#include "common/base/units.h"

#include <math.h>
#include <stdio.h>

struct status_text status_text_of_name(const char *job, const char *tenant)
{
    struct status_text label;

    if (tenant)
        snprintf(label.text, sizeof label.text, "%s (%s)", job, tenant);
    else
        snprintf(label.text, sizeof label.text, "%s", job);
    return label;
}

struct status_text status_text_of_job(const struct status_job *job)
{
    struct status_text state = {"ended"};

    if (job->ended)
        return state;
    if (job->limit_bps > 0)
        snprintf(state.text, sizeof state.text, "limited to %s%s",
                 units_rate((double)job->limit_bps).text,
                 job->unpaced_chunks > 0 ? ", but some sends could not be paced" : "");
    else if (job->bypass != BYPASS_NONE)
        snprintf(state.text, sizeof state.text, "not paced: %s", job->bypass_text);
    else
        snprintf(state.text, sizeof state.text, "%s",
                 job->mode == MODE_ACTIVE ? "coordinated" : "shadowed");
    return state;
}

static bool is_down(const struct status_link *link)
{
    return link->state == LINK_DOWN;
}

struct status_text status_text_of_link(const struct status_link *link)
{
    const char *condition = link->congested ? " (congested)" : "";
    struct status_text remarks;
    char background[64] = "";

    if (link->background_bps > 0)
        snprintf(background, sizeof background, " (%s of background traffic)",
                 units_rate(link->background_bps).text);
    snprintf(remarks.text, sizeof remarks.text, "%s%s%s", is_down(link) ? " (down)" : condition,
             link->is_estimated || link->nominal_bps > 0 ? " (slower than its speed)" : "",
             background);
    return remarks;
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

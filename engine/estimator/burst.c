#include "engine/estimator/burst.h"

/* Over less sending than this, the control delay alone could make a shortfall. */
#define SHORTEST_SPAN_S 0.01

/* Work must differ from a plan by this part of it, and by this speed, to say anything. */
#define MARGIN 0.07
#define MARGIN_SPEED 0.02

/* A burst that no collective has met for so long is taken to be over. */
#define LONGEST_SILENCE_NS (500 * MILLISECOND_NS)

static void mark_links(const struct estimator_sender *sender, int64_t until_ns)
{
    for (size_t i = 0; i < sender->link_count; i++) {
        struct estimator_link *link = sender->links[i];

        if (link->published.has_background && link_use_by(link, sender)->known_share > 0)
            link->burst_until_ns = until_ns;
    }
}

void burst_note_work(struct estimator_sender *sender, const struct work_span *added, int64_t now_ns)
{
    struct work_span *span = &sender->unjudged;

    span->sending_s += added->sending_s;
    span->done_s += added->done_s;
    span->allowed_s += added->allowed_s;
    span->planned_s += added->planned_s;
    if (span->sending_s < SHORTEST_SPAN_S)
        return;

    const double margin_s = MARGIN * span->done_s + MARGIN_SPEED * span->sending_s;

    if (span->done_s < span->allowed_s - margin_s)
        mark_links(sender, now_ns + LONGEST_SILENCE_NS);
    else if (span->done_s > span->planned_s + margin_s)
        mark_links(sender, 0);
    *span = (struct work_span){0};
}

#include "scheduler/core/link_stats.h"

#include <string.h>

/* A load is shown over this long, since a training job's is all or nothing in less. */
#define WINDOW_NS SECOND_NS
#define SLICES 12

/* Shorter samples share a slice, so that the slices always fill the window. */
#define MIN_SLICE_NS (WINDOW_NS / (SLICES - 1))

struct slice {
    int64_t interval_ns;
    double bytes;
};

struct link_stats_entry {
    struct counter_source source;
    struct link_sample latest;
    int64_t measured_ns;
    int64_t congested_ns;        /* when a sample with signs last ended; 0 if none has */
    struct slice slices[SLICES]; /* the newest first */
};

static bool is_fresh(const struct link_stats_entry *entry, int64_t now_ns)
{
    return now_ns - entry->measured_ns < entry->latest.lifetime_ns;
}

static bool displaces(const struct link_stats_entry *entry, struct counter_source source,
                      const struct link_sample *sample)
{
    if (isnan(sample->sent_bytes) != isnan(entry->latest.sent_bytes))
        return !isnan(sample->sent_bytes);
    return source.kind > entry->source.kind;
}

static void add_slice(struct link_stats_entry *entry, const struct link_sample *sample)
{
    struct slice *slices = entry->slices;

    if (isnan(sample->sent_bytes)) {
        memset(slices, 0, sizeof entry->slices);
        return;
    }
    if (slices[0].interval_ns >= MIN_SLICE_NS) {
        memmove(slices + 1, slices, (SLICES - 1) * sizeof *slices);
        slices[0] = (struct slice){0};
    }
    slices[0].interval_ns += sample->interval_ns;
    slices[0].bytes += sample->sent_bytes;
}

static struct link_stats_entry *find_entry(struct link_stats *link_stats, uint32_t link)
{
    if (!ARRAY_RESERVE(link_stats->entries, link_stats->capacity, (size_t)link + 1))
        return NULL;
    if (!link_stats->entries[link])
        link_stats->entries[link] = calloc(1, sizeof(struct link_stats_entry));
    return link_stats->entries[link];
}

bool link_stats_offer(struct link_stats *link_stats, uint32_t link, struct counter_source source,
                      const struct link_sample *sample, int64_t now_ns)
{
    struct link_stats_entry *entry = find_entry(link_stats, link);

    if (!entry)
        return false;

    const bool is_same = source.kind == entry->source.kind && source.id == entry->source.id;
    const bool is_vacant = entry->latest.lifetime_ns == 0 || !is_fresh(entry, now_ns);

    if (!is_same && !is_vacant && !displaces(entry, source, sample))
        return false;
    if (!is_same || is_vacant)
        *entry = (struct link_stats_entry){.source = source};
    entry->latest = *sample;
    entry->measured_ns = now_ns - sample->age_ns;
    for (enum link_sign sign = 0; sign < LINK_SIGNS; sign++) {
        if (sample->signs[sign] > 0)
            entry->congested_ns = entry->measured_ns;
    }
    add_slice(entry, sample);
    return true;
}

static double load_bps(const struct link_stats_entry *entry)
{
    int64_t covered_ns = 0;
    double bytes = 0;

    for (size_t i = 0; i < SLICES && entry->slices[i].interval_ns > 0; i++) {
        const struct slice *slice = &entry->slices[i];
        const int64_t part_ns = clock_earlier(slice->interval_ns, WINDOW_NS - covered_ns);

        covered_ns += part_ns;
        bytes += slice->bytes * (double)part_ns / (double)slice->interval_ns;
    }

    const double bps = covered_ns > 0 ? 8 * bytes / clock_seconds(covered_ns) : NAN;

    return bps > PORT_HEADROOM * entry->latest.speed_bps ? NAN : bps;
}

bool link_stats_look_up(const struct link_stats *link_stats, uint32_t link, int64_t now_ns,
                        struct link_figures *figures)
{
    const struct link_stats_entry *entry =
        link < link_stats->capacity ? link_stats->entries[link] : NULL;

    if (!entry || !is_fresh(entry, now_ns))
        return false;
    *figures = (struct link_figures){
        .measured_ns = entry->measured_ns,
        .is_scraped = entry->source.kind <= SOURCE_SCRAPED_SENDER,
        .load_bps = load_bps(entry),
        .speed_bps = entry->latest.speed_bps,
        .state = entry->latest.state,
        .is_congested =
            entry->congested_ns != 0 && entry->measured_ns - entry->congested_ns < WINDOW_NS,
    };
    for (enum link_sign sign = 0; sign < LINK_SIGNS; sign++)
        figures->has_signs |= !isnan(entry->latest.signs[sign]);
    return !isnan(figures->load_bps) || !isnan(figures->speed_bps) ||
           figures->state != LINK_UNKNOWN;
}

void link_stats_clear(struct link_stats *link_stats)
{
    for (size_t link = 0; link < link_stats->capacity; link++)
        free(link_stats->entries[link]);
    free((void *)link_stats->entries);
    *link_stats = (struct link_stats){0};
}

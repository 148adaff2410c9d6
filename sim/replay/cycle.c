#include "sim/replay/cycle.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "model/period/fit.h"

#include <stdlib.h>
#include <string.h>

typedef const struct history_collective *collective_ref;

/* A span of the job's collectives that may be an iteration. */
struct window {
    size_t first;
    size_t count;
    uint64_t signature; /* of its streams and kinds, in any order */
};

struct search {
    const struct history_job *job;
    collective_ref *by_stream; /* all of the job's collectives */
    size_t *spell_start; /* for each, the first of the unbroken spell of sending that it is in */
    int64_t *idle_ns;    /* for each, how long the job had not been sending before it */
    struct period_sample *samples; /* of one stream at a time */
    struct window *windows;
    size_t window_count;
};

static int compare_streams(const void *a, const void *b)
{
    const collective_ref left = *(const collective_ref *)a;
    const collective_ref right = *(const collective_ref *)b;

    if (left->pattern->stream != right->pattern->stream)
        return left->pattern->stream < right->pattern->stream ? -1 : 1;
    return (left > right) - (left < right);
}

static void sort_by_stream(collective_ref *sorted, const struct history_collective *first,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        sorted[i] = first + i;
    qsort(sorted, count, sizeof *sorted, compare_streams);
}

static void find_spells(struct search *search)
{
    const struct history_collective *all = search->job->collectives;
    int64_t busy_until_ns = all[0].ready_ns;

    for (size_t i = 0; i < search->job->count; i++) {
        search->idle_ns[i] = clock_later(all[i].ready_ns - busy_until_ns, 0);
        search->spell_start[i] = i == 0 || search->idle_ns[i] > 0 ? i : search->spell_start[i - 1];
        busy_until_ns = clock_later(busy_until_ns, all[i].done_ns);
    }
}

static struct period_sample sample_of(const collective_ref *stream, size_t index)
{
    const collective_ref own = stream[index];
    const int64_t gap_ns = index > 0 ? own->ready_ns - stream[index - 1]->done_ns : 0;

    return (struct period_sample){own->pattern->kind, (double)own->bytes,
                                  (double)clock_later(gap_ns, 0)};
}

/* The stretch of the stream whose period lasts longest. Its length is 0 where no stream has one. */
static struct period find_pacemaker(const struct search *search)
{
    struct period best = {0};
    double best_ns = 0;

    for (size_t first = 0, end = 0; first < search->job->count; first = end) {
        const collective_ref *stream = &search->by_stream[first];

        for (; end < search->job->count &&
               search->by_stream[end]->pattern->stream == stream[0]->pattern->stream;
             end++)
            search->samples[end - first] = sample_of(stream, end - first);

        const struct period period = period_fit(search->samples, end - first);

        if (period.length == 0 || period.count < 2 * period.length + 1)
            continue;

        const int64_t span_ns =
            stream[period.first + period.count - 1]->ready_ns - stream[period.first]->ready_ns;
        const double period_ns =
            (double)span_ns * (double)period.length / (double)(period.count - 1);

        if (period_ns > best_ns) {
            best = (struct period){period.length, first + period.first, period.count};
            best_ns = period_ns;
        }
    }
    return best;
}

/*
 * Where an iteration begins if the pacemaker's collective at `place` is its first. That is the
 * start of its spell, so that other streams which start at the same time fall on the same side.
 */
static size_t boundary_at(const struct search *search, const struct period *pacemaker, size_t place)
{
    const struct history_collective *all = search->job->collectives;
    const size_t index = (size_t)(search->by_stream[place] - all);
    const size_t start = search->spell_start[index];

    return place > pacemaker->first && search->by_stream[place - 1] >= all + start ? index : start;
}

/* The place in the period before which the job is idle for longest. */
static size_t find_phase(const struct search *search, const struct period *pacemaker)
{
    const size_t end = pacemaker->first + pacemaker->count;
    size_t best = pacemaker->first;
    double best_ns = 0;

    for (size_t phase = pacemaker->first; phase < pacemaker->first + pacemaker->length; phase++) {
        double idle_ns = 0;
        double count = 0;

        for (size_t place = phase + pacemaker->length; place < end; place += pacemaker->length) {
            idle_ns += (double)search->idle_ns[boundary_at(search, pacemaker, place)];
            count++;
        }
        if (count > 0 && idle_ns / count > best_ns) {
            best = phase;
            best_ns = idle_ns / count;
        }
    }
    return best;
}

static void cut_windows(struct search *search, const struct period *pacemaker)
{
    const size_t length = pacemaker->length;
    const size_t end = pacemaker->first + pacemaker->count;

    for (size_t place = find_phase(search, pacemaker); place + length < end; place += length) {
        const size_t first = boundary_at(search, pacemaker, place);
        struct window window = {first, boundary_at(search, pacemaker, place + length) - first, 0};

        for (size_t i = first; i < first + window.count; i++) {
            const struct history_pattern *pattern = search->job->collectives[i].pattern;

            window.signature += random_mix(pattern->stream, pattern->kind);
        }
        search->windows[search->window_count++] = window;
    }
}

static bool are_alike(const struct window *a, const struct window *b)
{
    return a->count == b->count && a->signature == b->signature;
}

/*
 * Keeps the windows that are like most of them (Boyer and Moore's vote), or none if there is no
 * such.
 */
static void keep_majority(struct search *search)
{
    struct window leader = {0};
    size_t lead = 0;
    size_t kept = 0;

    for (size_t i = 0; i < search->window_count; i++) {
        if (lead == 0)
            leader = search->windows[i];
        lead = are_alike(&leader, &search->windows[i]) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < search->window_count; i++) {
        if (are_alike(&leader, &search->windows[i]))
            search->windows[kept++] = search->windows[i];
    }
    search->window_count = 2 * kept > search->window_count ? kept : 0;
}

static int compare_offsets(const void *a, const void *b)
{
    const struct cycle_place *left = a;
    const struct cycle_place *right = b;

    if (left->mean_offset_ns != right->mean_offset_ns)
        return left->mean_offset_ns < right->mean_offset_ns ? -1 : 1;
    return (left->samples > right->samples) - (left->samples < right->samples);
}

/* A place is a stream and a position in it, which is the same in every window that is alike. */
static bool fill(struct cycle *cycle, const struct search *search)
{
    const size_t samples = search->window_count;
    const size_t places = search->windows[0].count;

    cycle->places = calloc(places, sizeof *cycle->places);
    cycle->storage = calloc(places * samples, sizeof *cycle->storage);
    cycle->firsts = calloc(samples, sizeof *cycle->firsts);
    if (!cycle->places || !cycle->storage || !cycle->firsts)
        return false;
    cycle->place_count = places;
    cycle->sample_count = samples;
    for (size_t k = 0; k < samples; k++) {
        struct history_collective *first = &search->job->collectives[search->windows[k].first];

        sort_by_stream(search->by_stream, first, places);
        for (size_t j = 0; j < places; j++) {
            struct cycle_place *place = &cycle->places[j];

            place->samples = &cycle->storage[j * samples];
            place->samples[k] = search->by_stream[j];
            place->mean_offset_ns +=
                (double)(search->by_stream[j]->ready_ns - first->ready_ns) / (double)samples;
        }
        cycle->firsts[k] = first;
    }
    qsort(cycle->places, places, sizeof *cycle->places, compare_offsets);
    return true;
}

static bool find(struct cycle *cycle, struct search *search)
{
    sort_by_stream(search->by_stream, search->job->collectives, search->job->count);
    find_spells(search);

    const struct period pacemaker = find_pacemaker(search);

    if (pacemaker.length > 0)
        cut_windows(search, &pacemaker);
    keep_majority(search);
    cycle->repeats = search->window_count > 0;
    if (!cycle->repeats)
        search->windows[search->window_count++] = (struct window){.count = search->job->count};
    return fill(cycle, search);
}

bool cycle_find(struct cycle *cycle, const struct history_job *job)
{
    struct search search = {
        .job = job,
        .by_stream = calloc(job->count, sizeof *search.by_stream),
        .spell_start = calloc(job->count, sizeof *search.spell_start),
        .idle_ns = calloc(job->count, sizeof *search.idle_ns),
        .samples = calloc(job->count, sizeof *search.samples),
        .windows = calloc(job->count, sizeof *search.windows),
    };
    const bool is_found = search.by_stream && search.spell_start && search.idle_ns &&
                          search.samples && search.windows && find(cycle, &search);

    free(search.by_stream);
    free(search.spell_start);
    free(search.idle_ns);
    free(search.samples);
    free(search.windows);
    return is_found;
}

void cycle_clear(struct cycle *cycle)
{
    free(cycle->places);
    free(cycle->storage);
    free(cycle->firsts);
    *cycle = (struct cycle){0};
}

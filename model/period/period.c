#include "model/period/period.h"

/* A job may end in an evaluation or a checkpoint, so the search looks back from several places. */
#define ANCHOR_STEPS 32

/* Knuth, Morris and Pratt's search for the items that begin at `origin`, in either direction. */
struct matcher {
    struct period_sequence sequence;
    size_t origin;
    bool is_backwards;
    size_t *borders; /* for each length less 1, the most items that both begin and end so many */
};

static size_t place_of(const struct matcher *matcher, size_t offset)
{
    return matcher->is_backwards ? matcher->origin - offset : matcher->origin + offset;
}

/* How many of the items match up to `place`, where `matched` did up to the place before. */
static size_t match_next(const struct matcher *matcher, size_t matched, size_t place)
{
    struct period_sequence sequence = matcher->sequence;

    while (!sequence.are_alike(sequence.items, place_of(matcher, matched), place)) {
        if (matched == 0)
            return 0;
        matched = matcher->borders[matched - 1];
    }
    return matched + 1;
}

static void find_borders(const struct matcher *matcher, size_t count)
{
    matcher->borders[0] = 0;
    for (size_t i = 1; i < count; i++)
        matcher->borders[i] = match_next(matcher, matcher->borders[i - 1], place_of(matcher, i));
}

/* Of the periods that come twice or more up to `last`, the one that reaches back furthest. */
static struct period find_through(struct period_sequence sequence, size_t last, size_t *borders)
{
    size_t count = last + 1;

    find_borders(&(struct matcher){sequence, last, true, borders}, count);
    while (count > 0 && 2 * borders[count - 1] < count)
        count--;
    if (count == 0)
        return (struct period){0};

    struct period period = {count - borders[count - 1], last + 1 - count, count};

    for (size_t next = last + 1;
         next < sequence.count && sequence.are_alike(sequence.items, next, next - period.length);
         next++)
        period.count++;
    return period;
}

struct period period_find(struct period_sequence sequence, size_t *scratch)
{
    struct period best = {0};

    for (size_t i = ANCHOR_STEPS; i >= ANCHOR_STEPS / 2 && best.count < sequence.count; i--) {
        const struct period period =
            find_through(sequence, (sequence.count - 1) * i / ANCHOR_STEPS, scratch);

        best = period.count > best.count ? period : best;
    }
    return best;
}

size_t period_of_whole(struct period_sequence sequence, size_t *scratch)
{
    find_borders(&(struct matcher){sequence, 0, false, scratch}, sequence.count);
    return sequence.count > 0 ? sequence.count - scratch[sequence.count - 1] : 0;
}

size_t period_list_repeats(struct period_sequence sequence, struct period period, size_t *scratch)
{
    const struct matcher matcher = {sequence, period.first, false, scratch};
    size_t count = 0;

    find_borders(&matcher, period.length);
    for (size_t place = 0, matched = 0; place < sequence.count; place++) {
        matched = match_next(&matcher, matched, place);
        if (matched == period.length) {
            scratch[period.length + count++] = place + 1 - matched;
            matched = 0;
        }
    }
    return count;
}

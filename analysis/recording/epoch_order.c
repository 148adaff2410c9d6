#include "analysis/recording/epoch_order.h"

#include "analysis/recording/overlap.h"
#include "common/base/compare.h"

#include <time.h>

/* As for any time in a record, so that two can be added. */
#define LATEST_NS (INT64_MAX / 4)

/* At a failover, both schedulers may record the collective that is under way. */
#define MIN_SHARED_NS (250 * MILLISECOND_NS)

static const char *const readings[OVERLAPS] = {
    [OVERLAP_FAILOVER] =
        "Jobs passed between them, as at a failover, so they are lined up by their clocks",
    [OVERLAP_PLAUSIBLE] = "They are lined up by their clocks, since no host reported to both at "
                          "once; if a clock was set back between them, give each one's files alone",
    [OVERLAP_AMBIGUOUS] = "Release 0.1 did not mark whether the clock was set back before a "
                          "restart, so they are taken one after the other; if they ran side by "
                          "side, give their files without joining them",
    [OVERLAP_SETBACK] = "A host cannot report to both at once, so a clock was set back or wrong, "
                        "and they are taken one after the other",
};

/* Epochs whose jobs, by their clocks, leave no moment between them. */
struct group {
    struct archive_epoch **epochs;
    size_t count;
    int64_t shared_from_ns; /* these span the times when two were busy */
    int64_t shared_to_ns;
};

struct position {
    const struct archive_epoch *first; /* of those that files hold one after another */
    uint64_t number;
};

static struct position position_in_files(const struct archive_epoch *epoch)
{
    uint64_t number = 0;

    for (; epoch->predecessor; epoch = epoch->predecessor)
        number += epoch->places_after_predecessor;
    return (struct position){epoch, number};
}

void epoch_order_note_succession(struct archive_epoch *earlier, struct archive_epoch *later)
{
    const struct position position = position_in_files(earlier);

    if (later->predecessor || position.first == later)
        return;
    later->predecessor = position.first;
    later->places_after_predecessor = position.number + 1;
}

/* A release that marks runs also marks its appending, so only cat joins its epochs unmarked. */
static struct position position_of(const struct archive_epoch *epoch)
{
    return epoch->marks_runs ? (struct position){epoch, 0} : position_in_files(epoch);
}

static int compare_origins(const void *a, const void *b)
{
    const struct archive_epoch *left = *(struct archive_epoch *const *)a;
    const struct archive_epoch *right = *(struct archive_epoch *const *)b;

    if (left->series_ns != right->series_ns)
        return compare_signed(left->series_ns, right->series_ns);
    if (left->series_place != right->series_place)
        return compare_unsigned(left->series_place, right->series_place);
    return left->origin_ns != right->origin_ns ? compare_signed(left->origin_ns, right->origin_ns)
                                               : compare_signed(left->unix_ns, right->unix_ns);
}

static int compare_bases(const void *a, const void *b)
{
    const struct archive_epoch *left = *(struct archive_epoch *const *)a;
    const struct archive_epoch *right = *(struct archive_epoch *const *)b;

    return left->base_ns != right->base_ns ? compare_signed(left->base_ns, right->base_ns)
                                           : compare_origins(a, b);
}

static int64_t final_skew_ns(const struct archive_epoch *epoch)
{
    const struct record_clock *last = NULL;
    const struct record_clock *step;

    MAP_FOR_EACH(step, &epoch->steps)
        last = !last || step->time_ns > last->time_ns ? step : last;
    return last ? last->unix_ns - last->time_ns - epoch->unix_ns : 0;
}

/* In whole seconds, so that the seconds of an answer stay seconds of the day. */
static int64_t setback_before(const struct archive_epoch *next, int64_t end_ns)
{
    const int64_t excess_ns = end_ns - next->base_ns;

    return (clock_later(excess_ns, 0) + SECOND_NS - 1) / SECOND_NS * SECOND_NS;
}

static int compare_positions(const void *a, const void *b)
{
    const struct position left = position_of(*(struct archive_epoch *const *)a);
    const struct position right = position_of(*(struct archive_epoch *const *)b);

    if (left.first != right.first)
        return compare_origins(&left.first, &right.first);
    return left.number != right.number ? compare_unsigned(left.number, right.number)
                                       : compare_origins(a, b);
}

static int compare_busy_starts(const void *a, const void *b)
{
    const struct archive_epoch *left = *(struct archive_epoch *const *)a;
    const struct archive_epoch *right = *(struct archive_epoch *const *)b;
    const int order =
        compare_signed(left->base_ns + left->first_ns, right->base_ns + right->first_ns);

    return order != 0 ? order : compare_origins(a, b);
}

static void set_base(struct archive_epoch *epoch, int64_t base_ns)
{
    epoch->base_ns = clock_earlier(clock_later(base_ns, 0), LATEST_NS);
}

/*
 * The next scheduler starts by the wall clock as this one left it, so that lines the two up. If two
 * that wrote one file in turn still overlap, the clock was set back between them.
 */
static void place_by_marks(struct archive_epoch **epochs, size_t count)
{
    int64_t skew_ns = 0;
    int64_t setback_ns = 0;

    qsort(epochs, count, sizeof *epochs, compare_origins);
    for (size_t i = count; i-- > 0;) {
        struct archive_epoch *epoch = epochs[i];
        const struct archive_epoch *next = i + 1 < count ? epochs[i + 1] : NULL;

        if (!next || next->origin_ns != epoch->origin_ns) {
            skew_ns = final_skew_ns(epoch);
            setback_ns =
                next && next->series_ns == epoch->series_ns
                    ? clock_later(setback_ns,
                                  setback_before(next, epoch->unix_ns + skew_ns + epoch->last_ns))
                    : 0;
        }
        set_base(epoch, epoch->unix_ns + skew_ns - setback_ns);
    }
}

/* The one that these epochs, in the order that they became busy, begin with. */
static struct group find_group(struct archive_epoch **epochs, size_t count)
{
    struct group group = {epochs, 1, NEVER_NS, 0};
    int64_t end_ns = epochs[0]->base_ns + epochs[0]->busy_until_ns;

    for (; group.count < count; group.count++) {
        const struct archive_epoch *epoch = epochs[group.count];
        const int64_t from_ns = epoch->base_ns + epoch->first_ns;
        const int64_t to_ns = epoch->base_ns + epoch->busy_until_ns;

        if (from_ns + MIN_SHARED_NS >= end_ns)
            break;
        if (epoch->spell_count > 0) {
            group.shared_from_ns = clock_earlier(group.shared_from_ns, from_ns);
            group.shared_to_ns = clock_later(group.shared_to_ns, clock_earlier(to_ns, end_ns));
        }
        end_ns = clock_later(end_ns, to_ns);
    }
    return group;
}

/* Whether one began before those that precede it in its file had ended. They must be sorted. */
static bool may_be_appended(const struct group *group)
{
    int64_t end_ns = 0;

    for (size_t i = 1; i < group->count; i++) {
        const struct archive_epoch *before = group->epochs[i - 1];
        const struct archive_epoch *epoch = group->epochs[i];

        end_ns = position_of(before).first == position_of(epoch).first
                     ? clock_later(end_ns, before->base_ns + before->busy_until_ns)
                     : 0;
        if (epoch->spell_count > 0 && epoch->base_ns < end_ns)
            return true;
    }
    return false;
}

static void note_overlap(const struct group *group, enum overlap overlap, struct notes *notes)
{
    const time_t seconds[] = {group->shared_from_ns / SECOND_NS,
                              (group->shared_to_ns + SECOND_NS - 1) / SECOND_NS};
    char texts[COUNT_OF(seconds)][sizeof "YYYY-MM-DD HH:MM:SS"];
    struct tm calendar;

    for (size_t i = 0; i < COUNT_OF(seconds); i++)
        strftime(texts[i], sizeof texts[i], "%F %T", gmtime_r(&seconds[i], &calendar));
    notes_add(notes, "more than one scheduler recorded the time from %s to %s UTC. %s", texts[0],
              texts[1], readings[overlap]);
}

/* Sorts the group by position, and marks each epoch that must end before the next begins. */
static bool settle_group(const struct group *group, struct notes *notes)
{
    enum overlap overlap;

    if (group->shared_from_ns >= group->shared_to_ns)
        return true;
    qsort(group->epochs, group->count, sizeof *group->epochs, compare_positions);
    if (!overlap_judge(group->epochs, group->count, group->shared_to_ns - group->shared_from_ns,
                       may_be_appended(group), &overlap))
        return false;
    if (overlap != OVERLAP_NONE)
        note_overlap(group, overlap, notes);
    for (size_t i = 0; i + 1 < group->count; i++)
        group->epochs[i]->precedes_next =
            overlap == OVERLAP_AMBIGUOUS || overlap == OVERLAP_SETBACK;
    return true;
}

/* The latest clock stands, so an epoch moves back, and all that came before moves with it. */
static void move_apart(struct archive_epoch **epochs, size_t count)
{
    int64_t setback_ns = 0;

    for (size_t i = count; i-- > 0;) {
        struct archive_epoch *epoch = epochs[i];

        if (epoch->precedes_next)
            setback_ns = clock_later(
                setback_ns, setback_before(epochs[i + 1], epoch->base_ns + epoch->last_ns));
        epoch->precedes_next = false;
        set_base(epoch, epoch->base_ns - setback_ns);
    }
}

bool epoch_order_run(struct archive_epoch **epochs, size_t count, struct notes *notes)
{
    place_by_marks(epochs, count);
    qsort(epochs, count, sizeof *epochs, compare_busy_starts);
    for (size_t i = 0; i < count;) {
        const struct group group = find_group(epochs + i, count - i);

        if (!settle_group(&group, notes))
            return false;
        i += group.count;
    }
    move_apart(epochs, count);
    qsort(epochs, count, sizeof *epochs, compare_bases);
    return true;
}

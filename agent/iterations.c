#include "agent/iterations.h"

#include "agent/position.h"

/* Absences that are within this factor of each other are the same, give or take. */
#define SAME_ABSENCE_FACTOR 1.4

/* An iteration is at most so many times as long as its marker's absence, and at most so long. */
#define MAX_ITERATION_ABSENCES 4
#define MAX_ITERATION_NS (40 * SECOND_NS)

/* A marker may be missing for so long, as in an evaluation. */
#define MARKER_MEMORY_NS (180 * SECOND_NS)

/* Spreads a member's number over all of a key's bits. */
#define KEY_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static bool is_much_longer(int64_t time_ns, int64_t other_ns)
{
    return (double)time_ns > SAME_ABSENCE_FACTOR * (double)other_ns;
}

static int64_t longest_iteration_ns(int64_t absence_ns)
{
    return clock_earlier(MAX_ITERATION_ABSENCES * absence_ns, MAX_ITERATION_NS);
}

static void choose(struct iteration_finder *finder, struct shape_absence marker, int64_t time_ns)
{
    finder->marker = marker;
    finder->runner_up = (struct shape_absence){0};
    finder->returned_ns = time_ns;
}

static void search_anew(struct iteration_finder *finder, struct shape_absence marker,
                        int64_t time_ns)
{
    choose(finder, marker, time_ns);
    finder->searching_until_ns = time_ns + MAX_ITERATION_NS;
}

/* All shapes are missing in a pause, but only an iteration brings that about again. */
static bool is_pause(const struct iteration_finder *finder, int64_t absence_ns, int64_t time_ns)
{
    const int64_t left_ns = time_ns - absence_ns;
    const bool recurs = finder->paused_ns <= left_ns &&
                        !is_much_longer(finder->pause_ns, absence_ns) &&
                        left_ns - finder->paused_ns <= longest_iteration_ns(absence_ns);

    return absence_ns > MAX_ITERATION_NS || (!recurs && left_ns > finder->searching_until_ns);
}

static void note_return(struct iteration_finder *finder, struct shape_absence absence,
                        int64_t time_ns)
{
    const struct shape_absence marker = finder->marker;
    const bool is_marker = absence.key == marker.key;
    const bool is_mark = is_marker && !is_much_longer(marker.length_ns, absence.length_ns);
    const bool is_longer = is_much_longer(absence.length_ns, marker.length_ns);

    if (is_mark)
        finder->marked_ns = time_ns;
    if (marker.length_ns == 0 && absence.length_ns <= MAX_ITERATION_NS) {
        search_anew(finder, absence, time_ns);
    } else if (is_longer && is_pause(finder, absence.length_ns, time_ns)) {
        finder->pause_ns = absence.length_ns;
        finder->paused_ns = time_ns;
        choose(finder, marker, time_ns);
    } else if (is_longer || is_mark) {
        choose(finder, absence, time_ns);
    } else {
        const int64_t patience_ns =
            is_marker ? longest_iteration_ns(marker.length_ns) : MARKER_MEMORY_NS;

        if (absence.length_ns > finder->runner_up.length_ns)
            finder->runner_up = absence;
        if (time_ns - finder->returned_ns > patience_ns)
            search_anew(finder, finder->runner_up, time_ns);
    }
}

static struct seen_shape *find_shape(struct iteration_finder *finder, uint64_t key)
{
    struct seen_shape *oldest = finder->shapes;

    for (struct seen_shape *each = finder->shapes; each < finder->shapes + ITERATION_SHAPES;
         each++) {
        if (each->key == key)
            return each;
        oldest = each->launched_ns < oldest->launched_ns ? each : oldest;
    }
    *oldest = (struct seen_shape){.key = key};
    return oldest;
}

static void note_launch(struct iteration_finder *finder, uint64_t key, bool is_large,
                        int64_t time_ns)
{
    struct seen_shape *shape = find_shape(finder, key);
    const struct shape_absence absence = {key, time_ns - shape->launched_ns};
    /* A small collective that is rare beside the large ones is a logger's. */
    const bool counts = is_large || finder->large_absence_ns == 0 ||
                        absence.length_ns <= longest_iteration_ns(finder->large_absence_ns);

    if (shape->launched_ns > 0 && absence.length_ns > 0 && counts)
        note_return(finder, absence, time_ns);
    if (is_large && key == finder->marker.key)
        finder->large_absence_ns = finder->marker.length_ns;
    shape->launched_ns = time_ns;
}

void iterations_read(struct iteration_finder *finder, struct rank *rank, int64_t now_ns)
{
    const uint64_t count = position_launch_count(rank);
    const uint64_t unread = count - rank->progress.read_launch_count;

    /* The older half of the ring may be overwritten while we read. */
    for (uint64_t back = unread < PAGE_LAUNCHES / 2 ? unread : PAGE_LAUNCHES / 2; back > 0;
         back--) {
        const struct page_launch launch = position_launch(rank, count - back);

        note_launch(finder, launch.shape + rank->member->id * KEY_MULTIPLIER,
                    launch_bytes(launch.shape) >= PAGE_SMALL_BYTES,
                    clock_earlier(launch.time_ns, now_ns));
    }
    rank->progress.read_launch_count = count;
}

bool iterations_have_ended(const struct iteration_finder *finder, int64_t since_ns, int64_t now_ns)
{
    return finder->marked_ns > since_ns || now_ns - clock_later(since_ns, finder->returned_ns) >=
                                               longest_iteration_ns(finder->marker.length_ns);
}

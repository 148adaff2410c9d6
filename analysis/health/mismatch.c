#include "analysis/health/mismatch.h"

#include "analysis/health/finding.h"
#include "analysis/health/waits.h"
#include "common/base/units.h"

/* Ranks that fit none of so many histories are left out. */
#define MAX_HISTORIES 16

/* The ranks of a communicator that have launched the same. One of them is asked for the details. */
struct history {
    struct position *example;
    uint32_t rank_count;
};

struct histories {
    struct history items[MAX_HISTORIES];
    size_t count;
};

/* The first launch in which the ranks of a communicator are known to differ. */
struct difference {
    const struct health_communicator *communicator; /* NULL where there is none */
    struct histories histories;
    uint64_t number;
    int64_t launched_ns;
};

static struct history *find_history(struct histories *histories, const struct position *position)
{
    for (size_t i = 0; i < histories->count; i++) {
        const struct report_position *example = &histories->items[i].example->report;

        if (example->launch_count == position->report.launch_count &&
            example->digest == position->report.digest)
            return &histories->items[i];
    }
    return NULL;
}

static void gather(struct histories *histories, const struct health_communicator *communicator,
                   int64_t now_ns)
{
    struct position *position;

    histories->count = 0;
    MAP_FOR_EACH(position, &communicator->positions) {
        struct history *history = find_history(histories, position);

        if (!position_is_known(position, now_ns) || (!history && histories->count == MAX_HISTORIES))
            continue;
        if (!history) {
            history = &histories->items[histories->count++];
            *history = (struct history){position, 0};
        }
        history->rank_count++;
        if (position_has_left(history->example))
            history->example = position;
    }
}

/* Lowers `difference` to the first listed launch in which the two differ. */
static void compare(const struct position *one, const struct position *other,
                    struct difference *difference)
{
    const struct report_position *report = &one->report;

    for (size_t i = 0; i < report->launch_list_count; i++) {
        const uint64_t number = report->launch_count - report->launch_list_count + i;
        uint64_t shape;

        if (waits_find_shape(other, number, &shape) && shape != report->launches[i].shape &&
            (!difference->communicator || number < difference->number)) {
            difference->communicator = one->communicator;
            difference->number = number;
            difference->launched_ns = one->heard_ns - report->launches[i].age_ns;
        }
    }
}

/* Whether the launches that come unasked might miss a difference between the two. */
static bool may_hide_difference(const struct position *one, const struct position *other)
{
    const uint64_t count = one->report.launch_count;
    const uint64_t other_count = other->report.launch_count;

    return count == other_count ||
           (count > other_count ? count - other_count : other_count - count) >=
               PROGRESS_USUAL_LAUNCHES;
}

/* False while details are on their way. */
static bool examine(struct job_health *job, const struct health_communicator *communicator,
                    bool may_ask, struct difference *difference)
{
    const struct histories *histories = &difference->histories;
    bool may_hide = false;
    bool has_all = true;

    gather(&difference->histories, communicator, job->now_ns);
    for (size_t i = 0; i < histories->count; i++) {
        for (size_t j = 0; j < i; j++) {
            compare(histories->items[i].example, histories->items[j].example, difference);
            may_hide |=
                may_hide_difference(histories->items[i].example, histories->items[j].example);
        }
    }
    for (size_t i = 0; (difference->communicator || (may_ask && may_hide)) && i < histories->count;
         i++)
        has_all &= waits_fetch(job, histories->items[i].example, DETAIL_LAUNCHES);
    return has_all;
}

/* How often the rank has launched that shape before, after the same shape as this time. */
static uint32_t count_precedents(const struct position *position, uint64_t number, uint64_t shape)
{
    const struct report_position *report = &position->report;
    const size_t place = number - (report->launch_count - report->launch_list_count);
    uint32_t count = 0;

    for (size_t i = 1; i < place; i++)
        count += report->launches[i].shape == shape &&
                 report->launches[i - 1].shape == report->launches[place - 1].shape;
    return count;
}

struct vote {
    uint64_t shape;
    uint32_t rank_count;
    uint32_t precedents;
};

static struct vote count_votes(const struct difference *difference, uint64_t shape)
{
    struct vote vote = {.shape = shape};

    for (size_t i = 0; i < difference->histories.count; i++) {
        const struct history *history = &difference->histories.items[i];
        uint64_t own;

        if (!waits_find_shape(history->example, difference->number, &own) || own != shape)
            continue;

        const uint32_t precedents = count_precedents(history->example, difference->number, shape);

        vote.rank_count += history->rank_count;
        vote.precedents = precedents > vote.precedents ? precedents : vote.precedents;
    }
    return vote;
}

/* The most ranks are right. Between as many, those are that did as the job has done before. */
static struct vote elect(const struct difference *difference, bool *is_tied)
{
    struct vote best = {0};

    for (size_t i = 0; i < difference->histories.count; i++) {
        uint64_t shape;

        if (!waits_find_shape(difference->histories.items[i].example, difference->number, &shape) ||
            (best.rank_count > 0 && shape == best.shape))
            continue;

        const struct vote vote = count_votes(difference, shape);
        const int64_t lead = vote.rank_count != best.rank_count
                                 ? (int64_t)vote.rank_count - best.rank_count
                                 : (int64_t)vote.precedents - best.precedents;

        *is_tied = lead == 0 || (lead < 0 && *is_tied);
        best = lead > 0 ? vote : best;
    }
    return best;
}

static void accuse(struct difference *difference, struct finding *finding, int64_t now_ns)
{
    bool is_tied = false;
    const struct vote right = elect(difference, &is_tied);
    const struct position *position;
    uint64_t wrong = 0;

    MAP_FOR_EACH(position, &difference->communicator->positions) {
        const struct history *history = find_history(&difference->histories, position);
        uint64_t shape;

        if (!history || !position_is_known(position, now_ns) ||
            !waits_find_shape(history->example, difference->number, &shape) ||
            (shape == right.shape && !is_tied))
            continue;
        finding_name(finding, position->worker);
        wrong = shape != right.shape ? shape : wrong;
    }
    finding->cause = HEALTH_MISMATCH;
    finding_say(finding, "for %s of %s ranks collective %s is %s of %s; ",
                finding_number(right.rank_count).text,
                finding_number(difference->communicator->size).text,
                finding_number(difference->number + 1).text, finding_kind(right.shape),
                units_exact_bytes(launch_bytes(right.shape)).text);
    if (is_tied)
        finding_say(finding, "as many");
    else
        finding_say_culprits(finding);
    finding_say(finding, " launched %s of %s", finding_kind(wrong),
                units_exact_bytes(launch_bytes(wrong)).text);
}

bool mismatch_find(struct job_health *job, const struct group *group, bool may_ask,
                   struct finding *finding)
{
    struct difference first = {0};
    bool has_all = true;

    FOR_EACH_COMMUNICATOR(communicator, group) {
        struct difference difference = {0};

        if (communicator->is_unsure || communicator->is_ignored)
            continue;
        has_all &= examine(job, communicator, may_ask, &difference);
        if (difference.communicator &&
            (!first.communicator || difference.launched_ns < first.launched_ns))
            first = difference;
    }
    if (has_all && first.communicator)
        accuse(&first, finding, job->now_ns);
    return has_all;
}

#include "cli/timeline_rows.h"

#include "common/base/array.h"
#include "common/base/compare.h"

#include <stdlib.h>
#include <string.h>

static int by_communicator(const void *first, const void *second)
{
    const struct timeline_track *a = ((const struct timeline_row *)first)->track;
    const struct timeline_track *b = ((const struct timeline_row *)second)->track;

    return a->size != b->size ? compare_unsigned(b->size, a->size)
                              : compare_unsigned(a->communicator, b->communicator);
}

/* Numbers in names count as numbers, so h2 comes before h10. */
static int compare_hosts(const struct timeline_row *a, const struct timeline_row *b)
{
    return strverscmp(a->track->host, b->track->host);
}

static int compare_workers(const struct timeline_row *a, const struct timeline_row *b)
{
    const int order = compare_hosts(a, b);

    return order ? order : compare_unsigned(a->track->report.worker, b->track->report.worker);
}

static int by_worker(const void *first, const void *second)
{
    const struct timeline_row *a = first;
    const struct timeline_row *b = second;
    const int order = compare_workers(a, b);

    return order ? order : compare_unsigned(a->communicator, b->communicator);
}

static int by_rank(const void *first, const void *second)
{
    const struct timeline_row *a = first;
    const struct timeline_row *b = second;
    const int order = compare_hosts(a, b);

    if (order)
        return order;
    return a->rank != b->rank ? compare_unsigned(a->rank, b->rank) : by_worker(a, b);
}

static void number_communicators(struct timeline_rows *rows)
{
    uint32_t number = 0;
    uint64_t rank_count = 0;

    qsort(rows->items, rows->count, sizeof *rows->items, by_communicator);
    for (struct timeline_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row == rows->items || by_communicator(row - 1, row) != 0) {
            number++;
            rank_count += row->track->size;
        }
        row->communicator = number;
    }
    rows->absent_count = rank_count > rows->count ? rank_count - rows->count : 0;
}

/* A rank's number alone could be that of another rank, in communicators of its own. */
static bool is_named(const struct timeline_row *row, const struct health_rank *culprit)
{
    const struct report_track *report = &row->track->report;

    if (row->track->is_unknown || strcmp(row->track->host, culprit->host) != 0)
        return false;
    return culprit->pid != 0 ? report->pid == culprit->pid && strcmp(report->gpu, culprit->gpu) == 0
                             : row->rank == culprit->rank;
}

static void identify(struct timeline_rows *rows, const struct health *health)
{
    qsort(rows->items, rows->count, sizeof *rows->items, by_worker);
    for (struct timeline_row *row = rows->items; row < rows->items + rows->count; row++) {
        const bool is_same_worker =
            row > rows->items && !row->track->is_unknown && compare_workers(row - 1, row) == 0;

        row->rank = is_same_worker ? row[-1].rank : row->track->report.rank;
        rows->unknown_count += row->track->is_unknown;
        for (size_t i = 0; i < health->rank_count && i < HEALTH_MAX_NAMED; i++) {
            if (is_named(row, &health->ranks[i]))
                row->is_culprit = rows->has_culprit[i] = true;
        }
    }
}

bool timeline_rows_build(struct timeline_rows *rows, const struct health *health,
                         const struct timeline_track *tracks, size_t count, struct error *error)
{
    *rows = (struct timeline_rows){array_create(count, sizeof *rows->items), .count = count};
    if (!rows->items)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        rows->items[i].track = &tracks[i];
    number_communicators(rows);
    identify(rows, health);
    qsort(rows->items, count, sizeof *rows->items, by_rank);
    return true;
}

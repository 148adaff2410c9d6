#include "analysis/attribution/search.h"

#include "analysis/attribution/inquiry.h"
#include "analysis/recording/catalog.h"

/* A rotation may rename a file between two readings of it. */
#define MAX_ATTEMPTS 3

static bool fail_on_files(struct search *search)
{
    search->is_error_private = !search->budget || !search->budget->is_spent;
    return false;
}

/* The times of day at which the job's latest minutes may have been. */
static bool find_latest(struct search *search, const struct catalog *catalog,
                        const struct request *request, struct archive_span *span,
                        struct error *error)
{
    bool are_all_read = true;

    /* A damaged file does not hide the older ones. */
    for (size_t i = catalog->count; i-- > 0;) {
        bool is_found;

        are_all_read &= catalog_find_job(&catalog->files[i], request->job, request->tenant,
                                         search->budget, &is_found, error);
        if (!is_found)
            continue;
        *span = catalog_span(catalog, i);
        span->from_ns -= request->duration_ns + INQUIRY_LEAD_IN_NS;
        return true;
    }
    if (!are_all_read)
        return fail_on_files(search);
    return error_set(error, "nothing is known of a job named %s, now or in its recordings",
                     request->job);
}

static bool explain_by_wall_clock(struct inquiry *inquiry, struct request request,
                                  msgpack_zone *zone, struct explanation *explanation,
                                  struct error *error)
{
    const bool has_time = request.at_unix_ns != 0 && inquiry->runs.count > 0;
    const int64_t skew_ns = has_time ? inquiry_skew_showing(inquiry, &request) : 0;

    if (has_time)
        request.at_unix_ns = clock_later(request.at_unix_ns - skew_ns, 1);
    if (!inquiry_explain(inquiry, &request, zone, explanation, error))
        return false;
    wall_clock_shift(explanation, has_time ? skew_ns : inquiry_skew_at_end(inquiry, explanation));
    return true;
}

static bool ask_files(struct search *search, const struct archive_files *files,
                      const struct request *request, msgpack_zone *zone,
                      struct explanation *explanation, struct error *error)
{
    struct inquiry inquiry = {
        .files = *files, .archive.budget = search->budget, .runs.ignores_labels = true};
    const bool is_explained = inquiry_open(&inquiry, error) &&
                              explain_by_wall_clock(&inquiry, *request, zone, explanation, error);

    if (inquiry.is_unreadable)
        fail_on_files(search);
    else if (!is_explained && request->at_unix_ns)
        error_prepend(error, "in its recordings from around then, ");
    inquiry_close(&inquiry);
    return is_explained;
}

static bool ask_catalog(struct search *search, const struct catalog *catalog,
                        const struct request *request, msgpack_zone *zone,
                        struct explanation *explanation, struct error *error)
{
    const int64_t half_ns = request->duration_ns / 2;
    struct archive_span span = {request->at_unix_ns - half_ns - INQUIRY_LEAD_IN_NS,
                                request->at_unix_ns + half_ns + EPISODE_SILENCE_NS};

    if ((!request->at_unix_ns || catalog->count == 0) &&
        !find_latest(search, catalog, request, &span, error))
        return false;

    const struct catalog_range range = catalog_choose(catalog, span, search->cheap_bytes);
    const char **paths = array_create(range.count, sizeof *paths);

    if (!paths)
        return error_no_memory(error);
    for (size_t i = 0; i < range.count; i++)
        paths[i] = catalog->files[range.first + i].path;

    const bool is_explained = ask_files(search, &(struct archive_files){paths, range.count, NULL},
                                        request, zone, explanation, error);

    free((void *)paths);
    return is_explained;
}

bool search_explain(struct search *search, const struct request *request, msgpack_zone *zone,
                    struct explanation *explanation, struct error *error)
{
    for (int attempt = 1;; attempt++) {
        struct catalog catalog = {0};

        search->is_error_private = false;

        const bool is_explained = (catalog_read(&catalog, search->path, search->budget, error) ||
                                   fail_on_files(search)) &&
                                  ask_catalog(search, &catalog, request, zone, explanation, error);
        const bool is_final = attempt == MAX_ATTEMPTS || !catalog_is_stale(&catalog);

        catalog_clear(&catalog);
        if (is_final)
            return is_explained;
    }
}

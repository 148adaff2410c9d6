/*
 * Answers `tactus why` from the scheduler's recordings, on a thread of its own and one question at
 * a time. Each asker may have one question waiting, and they are taken in order, so askers take
 * turns. One other thread may use a worker, and never waits for it.
 */
#pragma once

#include "common/wire/message.h"

struct search_worker;

/* What one question may take. */
struct search_limits {
    int64_t time_ns;
    size_t memory_bytes;
    uint64_t cheap_bytes; /* as in a search */
};

/* Time for several files of the default size, and room for eight million collectives. */
#define SEARCH_DEFAULT_LIMITS ((struct search_limits){120 * SECOND_NS, 512 << 20, 64 << 20})

struct search_answer {
    bool is_explained;
    struct explanation explanation;
    struct error error;
    bool is_error_private; /* as in a search */
    msgpack_zone *zone;
};

/* `path` is the one that the scheduler records to, and must exist. */
struct search_worker *search_worker_start(const char *path, struct search_limits limits,
                                          struct error *error);

/* It abandons a thread that is stuck on its disk. */
void search_worker_stop(struct search_worker *worker);

/*
 * True, with an answer whose zone the caller must free, once there is one. Until then the asker
 * must repeat the request, whose time of day is the one that it first had. A question that is not
 * repeated for a few seconds is dropped. The request's names must be valid, or its tenant "".
 */
bool search_worker_ask(struct search_worker *worker, const char *asker,
                       const struct request *request, struct search_answer *answer);

/*
 * One target from scrape to scrape, without its connection: texts go in, and samples of links come
 * out. One thread may use a scrape history, and a zeroed one is empty.
 */
#pragma once

#include "scheduler/scrape/matching.h"

struct scraped_sample {
    uint32_t link; /* that leaves from the port */
    struct port_sample sample;
};

/* Release it with free(). */
struct scrape {
    size_t target;
    struct error fault; /* "" where there is none */
    size_t sample_count;
    struct scraped_sample samples[];
};

struct scrape_history {
    struct map meters; /* by link */
};

/*
 * `parser` is NULL where the scrape has failed. A link that it lacks and the last one had gets a
 * sample that knows nothing. NULL when memory runs out.
 */
struct scrape *scrape_conclude(struct scrape_history *history, const struct scrape_parser *parser,
                               const struct scrape_target *target, const struct fabric *fabric,
                               int64_t time_ns);

void scrape_history_clear(struct scrape_history *history);

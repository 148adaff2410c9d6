/*
 * Fetches, reads and matches every target of a scrape config, on a thread of its own. No target
 * waits for another, and each is bounded in time and size. One other thread may use a scraper.
 */
#pragma once

#include "scheduler/scrape/scrape.h"

struct scraper;

/* The config and the fabric must outlive the scraper, unchanged. */
struct scraper *scraper_start(const struct scrape_config *config, const struct fabric *fabric,
                              struct error *error);
void scraper_stop(struct scraper *scraper);

/*
 * The oldest scrape that has ended, or NULL. A target is not scraped again until its last one has
 * been taken, so none is ever dropped.
 */
struct scrape *scraper_take(struct scraper *scraper);

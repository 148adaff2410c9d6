#include "scheduler/scrape/scrape.h"

struct link_meter {
    uint32_t link;
    char port[NAME_BYTES];
    struct port_meter meter;
};

static void measure(struct scrape_history *history, const struct match *match, int64_t time_ns,
                    struct scrape *scrape)
{
    struct link_meter *own =
        map_get_or_add(&history->meters, &match->link, sizeof match->link, sizeof *own);
    struct port_reading reading = match->port->reading;

    if (!own)
        return;
    own->link = match->link;
    /* One port's counter says nothing of how far another's has come. */
    if (strcmp(own->port, match->port->name) != 0)
        own->meter = (struct port_meter){0};
    name_copy(own->port, match->port->name);
    reading.time_ns = time_ns;
    scrape->samples[scrape->sample_count++] =
        (struct scraped_sample){match->link, port_measure(&own->meter, &reading)};
}

static void withdraw_unseen(struct scrape_history *history, int64_t time_ns, struct scrape *scrape)
{
    struct link_meter *own;

    MAP_FOR_EACH(own, &history->meters) {
        if (own->meter.last.time_ns == time_ns)
            continue;
        scrape->samples[scrape->sample_count++] = (struct scraped_sample){
            own->link, port_measure(&own->meter, &(struct port_reading){.time_ns = time_ns})};
        map_remove(&history->meters, &own->link, sizeof own->link);
        free(own);
    }
}

struct scrape *scrape_conclude(struct scrape_history *history, const struct scrape_parser *parser,
                               const struct scrape_target *target, const struct fabric *fabric,
                               int64_t time_ns)
{
    const size_t port_count = parser ? map_count(&parser->ports) : 0;
    const size_t max_samples = port_count + map_count(&history->meters);
    struct match *matches = array_create(port_count, sizeof *matches);
    struct scrape *scrape =
        matches ? calloc(1, sizeof *scrape + max_samples * sizeof *scrape->samples) : NULL;

    if (scrape) {
        const size_t count =
            parser ? matching_find(parser, target, fabric, matches, &scrape->fault) : 0;

        for (size_t i = 0; i < count; i++)
            measure(history, &matches[i], time_ns, scrape);
        withdraw_unseen(history, time_ns, scrape);
    }
    free(matches);
    return scrape;
}

void scrape_history_clear(struct scrape_history *history)
{
    map_free_values(&history->meters);
}

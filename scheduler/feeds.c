#include "scheduler/feeds.h"

#include "common/base/clock.h"
#include "scheduler/scrape/scraper.h"

/* Samples are handed on for so long at a time, so that no order waits long behind a scrape. */
#define HANDING_NS MILLISECOND_NS

/* How long a scrape that has ended may wait to be noticed. */
#define LOOK_NS (50 * MILLISECOND_NS)

/* One reading of the files. */
struct edition {
    struct fabric fabric;
    struct plan plan;
    struct scraper *scraper; /* or NULL */
    struct scrape *scrape;   /* that is being handed on, or NULL */
    size_t handed_count;
};

struct feeds {
    struct feeds_options options;
    struct edition *edition;
};

static bool load_fabric(const struct feeds_options *options, struct fabric *fabric,
                        struct error *error)
{
    struct notes notes = {0};
    struct topology topology = {.fabric = fabric, .notes = &notes, .options = options->topology};

    topology.options.never_guesses = true;

    const bool is_loaded = topology_load(&topology, options->fabric_path, error);

    for (size_t i = 0; is_loaded && i < notes.count; i++)
        log_info(options->log, "%s", notes.lines[i]);
    notes_clear(&notes);
    return is_loaded;
}

static void discard(struct edition *edition)
{
    if (!edition)
        return;
    scraper_stop(edition->scraper);
    free(edition->scrape);
    plan_clear(&edition->plan);
    fabric_clear(&edition->fabric);
    free(edition);
}

static bool start_scraper(const char *source, struct edition *edition, struct error *error)
{
    if (!plan_load(&edition->plan, source, &edition->fabric, error))
        return false;
    edition->scraper = scraper_start(&edition->plan, &edition->fabric, error);
    return edition->scraper != NULL;
}

static struct edition *load(const struct feeds_options *options, struct error *error)
{
    struct edition *edition = calloc(1, sizeof *edition);

    if (!edition) {
        (void)error_no_memory(error);
        return NULL;
    }
    if ((!options->fabric_path || load_fabric(options, &edition->fabric, error)) &&
        (!options->scrape || start_scraper(options->scrape, edition, error)))
        return edition;
    discard(edition);
    return NULL;
}

struct feeds *feeds_open(const struct feeds_options *options, struct error *error)
{
    struct feeds *feeds = malloc(sizeof *feeds);

    if (!feeds) {
        (void)error_no_memory(error);
        return NULL;
    }
    *feeds = (struct feeds){*options, load(options, error)};
    if (feeds->edition)
        return feeds;
    free(feeds);
    return NULL;
}

void feeds_close(struct feeds *feeds)
{
    if (feeds)
        discard(feeds->edition);
    free(feeds);
}

struct fabric *feeds_fabric(struct feeds *feeds)
{
    return &feeds->edition->fabric;
}

static void note_fault(const struct edition *edition, struct cluster *cluster)
{
    struct scrape *scrape = edition->scrape;
    const bool has_fault = scrape->fault.text[0] != '\0';

    if (has_fault)
        error_prepend(
            &scrape->fault, "scraping %s: ",
            plan_target_name(&edition->plan.targets[scrape->target], &edition->fabric).text);
    scheduler_note_target(cluster, scrape->target, has_fault ? scrape->fault.text : NULL);
}

int64_t feeds_serve(struct feeds *feeds, struct cluster *cluster)
{
    struct edition *edition = feeds->edition;

    if (!edition->scrape && edition->scraper)
        edition->scrape = scraper_take(edition->scraper);
    if (!edition->scrape)
        return edition->scraper ? clock_now_ns() + LOOK_NS : NEVER_NS;

    struct scrape *scrape = edition->scrape;
    /* Until the next one has surely ended, and been taken. */
    const int64_t lifetime_ns = 2 * edition->plan.interval_ns + edition->plan.timeout_ns + LOOK_NS;
    const int64_t now_ns = clock_now_ns();

    while (edition->handed_count < scrape->sample_count && clock_now_ns() < now_ns + HANDING_NS) {
        const struct scraped_sample *each = &scrape->samples[edition->handed_count++];

        scheduler_take_scraped(cluster, scrape->target, each->link, &each->sample, lifetime_ns,
                               now_ns);
    }
    if (edition->handed_count == scrape->sample_count) {
        note_fault(edition, cluster);
        free(scrape);
        edition->scrape = NULL;
        edition->handed_count = 0;
    }
    return now_ns;
}

void feeds_reload(struct feeds *feeds, struct cluster *cluster)
{
    struct log *log = feeds->options.log;
    struct error error = {"out of memory"};

    if (!feeds->options.fabric_path) {
        log_info(log, "there is no fabric to reload without --fabric");
        return;
    }

    struct edition *edition = load(&feeds->options, &error);

    if (!edition || !scheduler_replace_fabric(cluster, &edition->fabric, clock_now_ns())) {
        log_info(log, "the old fabric stays in force: %s", error.text);
        discard(edition);
        return;
    }
    discard(feeds->edition);
    feeds->edition = edition;
    log_info(log, "reloaded %s: %zu hosts, %zu links", feeds->options.fabric_path,
             edition->fabric.host_count, edition->fabric.link_count);
}

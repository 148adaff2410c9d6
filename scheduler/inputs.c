#include "scheduler/inputs.h"

#include "common/base/clock.h"
#include "scheduler/scrape/scraper.h"

/* Samples are handed on for so long at a time, so that no order waits long behind a scrape. */
#define HANDING_NS MILLISECOND_NS

/* How long a scrape that has ended may wait to be noticed. */
#define LOOK_NS (50 * MILLISECOND_NS)

/* One reading of the files. */
struct edition {
    struct fabric fabric;
    struct scrape_config config;
    struct scraper *scraper; /* or NULL */
    struct scrape *scrape;   /* that is being handed on, or NULL */
    size_t handed_count;
};

struct inputs {
    struct inputs_options options;
    struct edition *edition;
};

static bool load_fabric(const struct inputs_options *options, struct fabric *fabric,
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
    scrape_config_clear(&edition->config);
    fabric_clear(&edition->fabric);
    free(edition);
}

static bool start_scraper(const char *source, struct edition *edition, struct error *error)
{
    if (!scrape_config_load(&edition->config, source, &edition->fabric, error))
        return false;
    edition->scraper = scraper_start(&edition->config, &edition->fabric, error);
    return edition->scraper != NULL;
}

static struct edition *load(const struct inputs_options *options, struct error *error)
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

struct inputs *inputs_open(const struct inputs_options *options, struct error *error)
{
    struct inputs *inputs = malloc(sizeof *inputs);

    if (!inputs) {
        (void)error_no_memory(error);
        return NULL;
    }
    *inputs = (struct inputs){*options, load(options, error)};
    if (inputs->edition)
        return inputs;
    free(inputs);
    return NULL;
}

void inputs_close(struct inputs *inputs)
{
    if (inputs)
        discard(inputs->edition);
    free(inputs);
}

struct fabric *inputs_fabric(struct inputs *inputs)
{
    return &inputs->edition->fabric;
}

static void note_fault(const struct edition *edition, struct scheduler *scheduler)
{
    struct scrape *scrape = edition->scrape;
    const bool has_fault = scrape->fault.text[0] != '\0';

    if (has_fault)
        error_prepend(
            &scrape->fault, "scraping %s: ",
            scrape_target_name(&edition->config.targets[scrape->target], &edition->fabric).text);
    scheduler_note_target(scheduler, scrape->target, has_fault ? scrape->fault.text : NULL);
}

int64_t inputs_serve(struct inputs *inputs, struct scheduler *scheduler)
{
    struct edition *edition = inputs->edition;

    if (!edition->scrape && edition->scraper)
        edition->scrape = scraper_take(edition->scraper);
    if (!edition->scrape)
        return edition->scraper ? clock_now_ns() + LOOK_NS : NEVER_NS;

    struct scrape *scrape = edition->scrape;
    /* Until the next one has surely ended, and been taken. */
    const int64_t lifetime_ns =
        2 * edition->config.interval_ns + edition->config.timeout_ns + LOOK_NS;
    const int64_t now_ns = clock_now_ns();

    while (edition->handed_count < scrape->sample_count && clock_now_ns() < now_ns + HANDING_NS) {
        const struct scraped_sample *each = &scrape->samples[edition->handed_count++];

        scheduler_take_scraped(scheduler, scrape->target, each->link, &each->sample, lifetime_ns,
                               now_ns);
    }
    if (edition->handed_count == scrape->sample_count) {
        note_fault(edition, scheduler);
        free(scrape);
        edition->scrape = NULL;
        edition->handed_count = 0;
    }
    return now_ns;
}

void inputs_reload(struct inputs *inputs, struct scheduler *scheduler)
{
    struct log *log = inputs->options.log;
    struct error error = {"out of memory"};

    if (!inputs->options.fabric_path) {
        log_info(log, "there is no fabric to reload without --fabric");
        return;
    }

    struct edition *edition = load(&inputs->options, &error);

    if (!edition || !scheduler_replace_fabric(scheduler, &edition->fabric, clock_now_ns())) {
        log_info(log, "the old fabric stays in force: %s", error.text);
        discard(edition);
        return;
    }
    discard(inputs->edition);
    inputs->edition = edition;
    log_info(log, "reloaded %s: %zu hosts, %zu links", inputs->options.fabric_path,
             edition->fabric.host_count, edition->fabric.link_count);
}

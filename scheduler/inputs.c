#include "scheduler/inputs.h"

#include "common/base/clock.h"
#include "scheduler/scrape/scraper.h"

/* Samples are handed on for so long at a time, so that no order waits long behind a scrape. */
#define HANDING_NS MILLISECOND_NS

/* How long a scrape that has ended may wait to be noticed. */
#define LOOK_NS (50 * MILLISECOND_NS)

/* One reading of the files. */
struct loaded_inputs {
    struct fabric fabric;
    struct scrape_config config;
    struct scraper *scraper; /* or NULL */
    struct scrape *scrape;   /* that is being handed on, or NULL */
    size_t handed_count;
};

struct inputs {
    struct inputs_options options;
    struct loaded_inputs *loaded;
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

static void discard(struct loaded_inputs *loaded)
{
    if (!loaded)
        return;
    scraper_stop(loaded->scraper);
    free(loaded->scrape);
    scrape_config_clear(&loaded->config);
    fabric_clear(&loaded->fabric);
    free(loaded);
}

static bool start_scraper(const char *source, struct loaded_inputs *loaded, struct error *error)
{
    if (!scrape_config_load(&loaded->config, source, &loaded->fabric, error))
        return false;
    loaded->scraper = scraper_start(&loaded->config, &loaded->fabric, error);
    return loaded->scraper != NULL;
}

static struct loaded_inputs *load(const struct inputs_options *options, struct error *error)
{
    struct loaded_inputs *loaded = error_allocate(sizeof *loaded, error);

    if (!loaded)
        return NULL;
    if ((!options->fabric_path || load_fabric(options, &loaded->fabric, error)) &&
        (!options->scrape || start_scraper(options->scrape, loaded, error)))
        return loaded;
    discard(loaded);
    return NULL;
}

struct inputs *inputs_open(const struct inputs_options *options, struct error *error)
{
    struct inputs *inputs = error_allocate(sizeof *inputs, error);

    if (!inputs)
        return NULL;
    *inputs = (struct inputs){*options, load(options, error)};
    if (inputs->loaded)
        return inputs;
    free(inputs);
    return NULL;
}

void inputs_close(struct inputs *inputs)
{
    if (inputs)
        discard(inputs->loaded);
    free(inputs);
}

struct fabric *inputs_fabric(struct inputs *inputs)
{
    return &inputs->loaded->fabric;
}

static void note_fault(const struct loaded_inputs *loaded, struct scheduler *scheduler)
{
    struct scrape *scrape = loaded->scrape;
    const bool has_fault = scrape->fault.text[0] != '\0';

    if (has_fault)
        error_prepend(
            &scrape->fault, "scraping %s: ",
            scrape_target_name(&loaded->config.targets[scrape->target], &loaded->fabric).text);
    scheduler_note_target(scheduler, scrape->target, has_fault ? scrape->fault.text : NULL);
}

int64_t inputs_serve(struct inputs *inputs, struct scheduler *scheduler)
{
    struct loaded_inputs *loaded = inputs->loaded;

    if (!loaded->scrape && loaded->scraper)
        loaded->scrape = scraper_take(loaded->scraper);
    if (!loaded->scrape)
        return loaded->scraper ? clock_now_ns() + LOOK_NS : NEVER_NS;

    struct scrape *scrape = loaded->scrape;
    /* Until the next one has surely ended, and been taken. */
    const int64_t lifetime_ns =
        2 * loaded->config.interval_ns + loaded->config.timeout_ns + LOOK_NS;
    const int64_t now_ns = clock_now_ns();

    while (loaded->handed_count < scrape->sample_count && clock_now_ns() < now_ns + HANDING_NS) {
        const struct scraped_sample *each = &scrape->samples[loaded->handed_count++];

        scheduler_take_scraped(scheduler, scrape->target, each->link, &each->sample, lifetime_ns,
                               now_ns);
    }
    if (loaded->handed_count == scrape->sample_count) {
        note_fault(loaded, scheduler);
        free(scrape);
        loaded->scrape = NULL;
        loaded->handed_count = 0;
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

    struct loaded_inputs *loaded = load(&inputs->options, &error);

    if (!loaded || !scheduler_replace_fabric(scheduler, &loaded->fabric, clock_now_ns())) {
        log_info(log, "the old fabric stays in force: %s", error.text);
        discard(loaded);
        return;
    }
    discard(inputs->loaded);
    inputs->loaded = loaded;
    log_info(log, "reloaded %s: %zu hosts, %zu links", inputs->options.fabric_path,
             loaded->fabric.host_count, loaded->fabric.link_count);
}

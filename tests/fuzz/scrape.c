/* A list of targets and then what its first target answers, time after time, parted by "%%". */
#include "scheduler/scrape/scrape.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATOR "\n%%\n"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

static void build_fabric(struct fabric *fabric)
{
    static const char *const names[] = {"leaf0", "h0", "h1", "spine0"};
    static const uint32_t neighbours[] = {1, 2, 3, 3};
    struct error error;
    uint32_t node;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        fabric_add_node(fabric, names[i], names[i][0] == 'h', &node, &error);
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        fabric_add_cable(fabric, 0, neighbours[i], 1e9, &error);
}

static size_t part_bytes(const char *text, const char *end)
{
    const char *separator = memmem(text, (size_t)(end - text), SEPARATOR, strlen(SEPARATOR));

    return (size_t)((separator ? separator + 1 : end) - text);
}

static void check(const struct scrape *scrape, const struct fabric *fabric)
{
    uint32_t seen = 0;

    for (size_t i = 0; i < scrape->sample_count; i++) {
        const struct scraped_sample *each = &scrape->samples[i];

        if (each->link >= fabric->link_count || (seen >> each->link & 1) ||
            each->sample.counts[PORT_SENT_BYTES] < 0 ||
            each->sample.counts[PORT_SENT_BYTES] > PORT_FASTEST_BPS)
            abort();
        seen |= 1U << each->link;
    }
}

static void scrape_all(const char *text, const char *end, const struct scrape_target *target,
                       const struct fabric *fabric)
{
    struct scrape_history history = {0};
    struct error error = scrape_target_name(target, fabric);

    for (int64_t now_ns = SECOND_NS; end - text > 3; now_ns += SECOND_NS) {
        const size_t count = part_bytes(text += 3, end);
        struct scrape_parser parser = {0};
        const bool is_whole =
            scrape_parser_feed(&parser, text, count / 2, &error) &&
            scrape_parser_feed(&parser, text + count / 2, count - count / 2, &error) &&
            scrape_parser_finish(&parser, &error);
        struct scrape *scrape =
            scrape_conclude(&history, is_whole ? &parser : NULL, target, fabric, now_ns);

        check(scrape, fabric);
        free(scrape);
        scrape_parser_clear(&parser);
        text += count;
    }
    scrape_history_clear(&history);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    const char *text = (const char *)bytes;
    const size_t config_bytes = part_bytes(text, text + count);
    const int file = memfd_create("config", 0);
    struct fabric fabric = {0};
    struct scrape_config config;
    struct error error;
    char path[32];

    if (file < 0 || write(file, text, config_bytes) != (ssize_t)config_bytes)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    build_fabric(&fabric);
    if (scrape_config_load(&config, path, &fabric, &error) && config.target_count > 0)
        scrape_all(text + config_bytes, text + count, config.targets, &fabric);
    scrape_config_clear(&config);
    fabric_clear(&fabric);
    close(file);
    return 0;
}

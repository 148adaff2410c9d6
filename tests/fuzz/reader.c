/* Takes a file of the format FORMAT as far as a user could: summary, scenario, and YAML again. */
#include "sim/import/formats.h"
#include "sim/import/import.h"
#include "sim/scenario/write.h"
#include "sim/trace/load.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

static bool is_ours(const char *path)
{
    struct source source;
    struct error error;

    if (!source_open(&source, path, &error))
        return false;

    /* These keys would have the reader open whatever path the fuzzer made up. */
    const bool names_files =
        topology_format_of(&source) == &yaml_topology
            ? source_has_text(&source, "file") || source_has_text(&source, "trace")
            : source_has_line(&source, "Include");
    const bool is_recognised = FORMAT.recognises(&source);

    source_close(&source);
    return is_recognised && !names_files;
}

static void check_message(const struct error *error)
{
    if (error->text[0] == '\0' || strchr(error->text, '\n'))
        abort();
}

static void read_fully(char *path, FILE *sink)
{
    const struct import_options options = {0};
    struct summary summary = {0};
    struct scenario scenario = {0};
    struct error error = {0};
    const bool is_valid = import_summarise(&summary, &path, 1, &options, &error);

    if (is_valid)
        summary_write_text(&summary, sink);
    if (is_valid && import_load(&scenario, &path, 1, &options, &error))
        scenario_write(&scenario, NULL, NULL, sink);
    else
        check_message(&error);
    summary_clear(&summary);
    scenario_clear(&scenario);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    const int file = memfd_create("input", 0);
    FILE *sink = fopen("/dev/null", "we");
    char path[32];

    if (file < 0 || !sink || write(file, bytes, count) != (ssize_t)count)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (is_ours(path))
        read_fully(path, sink);
    fclose(sink);
    close(file);
    return 0;
}

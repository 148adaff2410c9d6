#include "tests/bench/control/bench.h"

#include <sys/resource.h>

/* `only` names one case, for a profiler, or is NULL. */
static void measure_scale(const char *only, struct json *json)
{
    static const struct {
        const char *key;
        unsigned hosts;
        enum placement placement;
    } cases[] = {
        {"contended", 2048, PLACEMENT_PAIRED},
        {"tenth", 192, PLACEMENT_PAIRED}, /* the nearest that fills pairs of leaves */
        {"scattered", 2048, PLACEMENT_SCATTERED},
        {"uncontended", 2048, PLACEMENT_PACKED},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (!only || strcmp(only, cases[i].key) == 0)
            measure_crowd(cases[i].hosts, cases[i].placement, cases[i].key, json);
    }
}

int main(int argc, char **argv)
{
    struct rlimit descriptors;
    struct error error;
    struct json json;

    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    if (argc == 3 && strcmp(argv[1], "echo") == 0)
        serve_echo(argv[2]);
    if (argc < 2 || (strcmp(argv[1], "scale") != 0 && strcmp(argv[1], "latency") != 0))
        die("say `scale [CASE]` or `latency`");
    json_start(&json, stdout);
    if (strcmp(argv[1], "latency") == 0)
        measure_latency(&json);
    else
        measure_scale(argv[2], &json);
    if (!json_finish(&json, &error))
        die(error.text);
    return EXIT_SUCCESS;
}

#include "tests/bench/health/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 4 && strcmp(argv[1], "alarms") == 0) {
        bench_alarms(number(argv[2]), number(argv[3]));
    } else if (argc == 4 && strcmp(argv[1], "faults") == 0) {
        bench_faults(number(argv[2]), number(argv[3]));
    } else if (argc == 3 && strcmp(argv[1], "scale") == 0 && number(argv[2]) >= 16 &&
               number(argv[2]) % 4 == 0) {
        bench_scale(number(argv[2]));
    } else if (argc == 2 && strcmp(argv[1], "messages") == 0) {
        bench_messages();
    } else {
        fputs("usage: health_bench alarms|faults FIRST_SEED COUNT\n"
              "       health_bench scale HOSTS (a multiple of 4, from 16)\n"
              "       health_bench messages\n",
              stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

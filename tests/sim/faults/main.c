/* The long form of the fault runs. scripts/test-faults says how to call it. */
#include "tests/sim/faults/fault_run.h"

#include <inttypes.h>

#define FAULTS_OF_A_SEED 50

static void print_totals(const struct fault_totals *totals)
{
    uint64_t count = 0;

    printf("%-30s %6s  %s\n", "fault", "count", "coordination back, at worst");
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        printf("%-30s %6" PRIu64 "  %.2f s\n", fault_names[kind], totals->counts[kind],
               clock_seconds(totals->worst_recovery_ns[kind]));
        count += totals->counts[kind];
    }
    printf("%" PRIu64 " faults in %.0f simulated seconds; agents were given %" PRIu64
           " stale orders\n",
           count, clock_seconds(totals->simulated_ns), totals->stale_orders);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: faults FIRST_SEED LAST_SEED\n", stderr);
        return 2;
    }

    const uint64_t first = strtoull(argv[1], NULL, 10);
    const uint64_t last = strtoull(argv[2], NULL, 10);
    struct fault_totals totals = {0};
    uint64_t failures = 0;

    for (uint64_t seed = first; seed <= last; seed++) {
        const struct fault_run run = {seed, FAULTS_OF_A_SEED, .is_verbose = first == last,
                                      .is_checked = seed % 3 == 0};
        struct error error;

        if (fault_run(&run, &totals, &error))
            continue;
        printf("FAILED: %s\n", error.text);
        failures++;
    }
    print_totals(&totals);
    printf("%" PRIu64 " seeds failed\n", failures);
    return failures > 0;
}

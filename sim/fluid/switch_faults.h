/* How the switches of an ECMP fabric can fall short of what steering needs. For tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is sound. */
struct switch_faults {
    bool answer_no_probe;
    bool mislead_probes; /* as when they hash a field that probes lack */
    int64_t rehash_ns;   /* when they change their hash */
};

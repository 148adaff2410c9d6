/* Refuses the flags that would have no effect on an input, so that none is ignored in silence. */
#pragma once

#include "sim/import/import.h"

enum input_class {
    INPUT_SCENARIO,
    INPUT_TOPOLOGY,
    INPUT_TRACES,
    INPUT_INSPECTED_TRACE,
    INPUT_RECORDING,
    INPUT_COFLOWS,
    INPUT_COUNTERS,
};

/* Before reading: fails on a flag that no input of the class takes. */
bool flags_check_class(const struct import_options *options, enum input_class input,
                       const char *path, struct error *error);

/* After reading a topology: fails on a flag that supplied nothing, going by `given->taken`. */
bool flags_check_taken(const struct topology_options *given, const char *path, struct error *error);

/*
 * Turns the near-JSON that the PyTorch profiler sometimes writes into JSON, in place and at the
 * same length. It copies names without escaping them, and prints a rate over no time as a bare
 * `inf`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Bytes to have at hand for each call, unless the file has fewer left. */
#define JSON_REPAIR_MIN_BYTES 32

/* Zeroed at the start of a file. */
struct json_repairer {
    bool is_in_string;
    size_t repaired_count;
};

/* Repairs the start of `bytes`, which a NUL must follow, and gives how many of them are ready. */
size_t json_repair(struct json_repairer *repairer, char *bytes, size_t count);

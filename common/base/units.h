/*
 * Quantities as people write them: "500MB", "40ms", "400Gbps", "5%". A number without a unit is
 * an error, and so is a negative one. Errors say what was found; the caller adds the place.
 */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

bool units_parse_bytes(const char *text, uint64_t *bytes, struct error *error);
bool units_parse_time(const char *text, int64_t *ns, struct error *error);
bool units_parse_rate(const char *text, double *bps, struct error *error);
bool units_parse_percent(const char *text, double *fraction, struct error *error);

/* A plain whole number from `min` to `max`. */
bool units_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
                       struct error *error);

/* Returned by value, so that `units_bytes(size).text` can be an argument of printf(). */
struct units_text {
    char text[32];
};

/* Rounded to three or four digits, in a form that the parsers accept. */
struct units_text units_bytes(double bytes);
struct units_text units_time(double seconds);
struct units_text units_rate(double bps);

/* Not rounded: the parsers give the same value back. */
struct units_text units_exact_bytes(uint64_t bytes);
struct units_text units_exact_time(int64_t ns);
struct units_text units_exact_rate(double bps);

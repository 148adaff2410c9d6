#include "common/base/units.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Sums of a few such values still fit in 64 signed bits. */
#define LARGEST_VALUE 1e18
#define ROUNDED_DIGITS 4

struct unit {
    const char *symbol;
    double scale;
};

struct quantity {
    const char *noun;
    const char *choices;
    size_t shown_count;    /* how many of the units, in rising order, are used for output */
    struct unit units[10]; /* ends at a NULL symbol */
};

static const struct quantity sizes = {
    "size",
    "B, KB, MB, GB, TB, KiB, MiB, GiB or TiB",
    5,
    {{"B", 1},
     {"KB", 1e3},
     {"MB", 1e6},
     {"GB", 1e9},
     {"TB", 1e12},
     {"KiB", 0x1p10},
     {"MiB", 0x1p20},
     {"GiB", 0x1p30},
     {"TiB", 0x1p40}},
};
static const struct quantity times = {
    "time",
    "ns, us, ms, s, min or h",
    4,
    {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}},
};
static const struct quantity rates = {
    "rate",
    "bps, Kbps, Mbps, Gbps or Tbps",
    5,
    {{"bps", 1}, {"Kbps", 1e3}, {"Mbps", 1e6}, {"Gbps", 1e9}, {"Tbps", 1e12}},
};
static const struct quantity percentages = {"percentage", "%", 1, {{"%", 0.01}}};

static bool parse(const struct quantity *quantity, const char *text, double *value,
                  struct error *error)
{
    char *symbol;
    const double number = strtod(text, &symbol);

    /* strtod() also reads "inf", "nan" and hexadecimal, where "0x1B" would be a trap. */
    if (symbol == text || strspn(text, " 0123456789.eE+-") < (size_t)(symbol - text))
        return error_set(error, "\"%s\" is not a %s; write a number and then %s", text,
                         quantity->noun, quantity->choices);
    if (number < 0)
        return error_set(error, "\"%s\" is negative; a %s cannot be", text, quantity->noun);
    symbol += strspn(symbol, " ");
    if (*symbol == '\0')
        return error_set(error, "\"%s\" has no unit; add %s", text, quantity->choices);
    for (const struct unit *unit = quantity->units; unit->symbol; unit++) {
        if (strcmp(symbol, unit->symbol) != 0)
            continue;
        *value = number * unit->scale;
        return *value <= LARGEST_VALUE || error_set(error, "\"%s\" is too large", text);
    }
    return error_set(error, "\"%s\" has the unknown unit \"%s\"; use %s", text, symbol,
                     quantity->choices);
}

bool units_parse_bytes(const char *text, uint64_t *bytes, struct error *error)
{
    double value;

    if (!parse(&sizes, text, &value, error))
        return false;
    *bytes = (uint64_t)llround(value);
    return true;
}

bool units_parse_time(const char *text, int64_t *ns, struct error *error)
{
    double value;

    if (!parse(&times, text, &value, error))
        return false;
    *ns = llround(value);
    return true;
}

bool units_parse_rate(const char *text, double *bps, struct error *error)
{
    return parse(&rates, text, bps, error);
}

bool units_parse_percent(const char *text, double *fraction, struct error *error)
{
    return parse(&percentages, text, fraction, error);
}

bool units_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
                       struct error *error)
{
    const bool all_digits = text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';

    errno = 0;

    const uint64_t value = strtoull(text, NULL, 10);

    if (!all_digits || errno != 0 || value < min || value > max)
        return error_set(error, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         min, max);
    *count = value;
    return true;
}

static struct units_text format(const struct quantity *quantity, double value, int digits)
{
    const struct unit *unit = quantity->units;
    const struct unit *largest = unit + quantity->shown_count - 1;
    struct units_text result;

    while (unit < largest && fabs(value) >= unit[1].scale)
        unit++;
    value /= unit->scale;
    if (fabs(value) < 1000 || digits > ROUNDED_DIGITS)
        snprintf(result.text, sizeof result.text, "%.*g%s", digits, value, unit->symbol);
    else
        snprintf(result.text, sizeof result.text, "%.0f%s", value, unit->symbol);
    return result;
}

struct units_text units_bytes(double bytes)
{
    return format(&sizes, bytes, ROUNDED_DIGITS);
}

struct units_text units_time(double seconds)
{
    return seconds == 0 ? (struct units_text){"0s"} : format(&times, seconds * 1e9, ROUNDED_DIGITS);
}

struct units_text units_rate(double bps)
{
    return format(&rates, bps, ROUNDED_DIGITS);
}

struct units_text units_exact_bytes(uint64_t bytes)
{
    const uint64_t mebibyte = UINT64_C(1) << 20;
    struct units_text result;

    if (bytes % mebibyte != 0 || bytes % 1000000 == 0)
        return format(&sizes, (double)bytes, DBL_DIG);
    snprintf(result.text, sizeof result.text, "%" PRIu64 "MiB", bytes / mebibyte);
    return result;
}

struct units_text units_exact_time(int64_t ns)
{
    return ns == 0 ? units_time(0) : format(&times, (double)ns, DBL_DIG);
}

struct units_text units_exact_rate(double bps)
{
    return format(&rates, bps, DBL_DIG);
}

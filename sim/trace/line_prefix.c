#include "sim/trace/line_prefix.h"

#include "common/base/clock.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Labels and times stand among at most so many bytes of other prefixes. */
#define LONGEST_PREFIX_BYTES 200

/* Seconds since 1970 have had so many digits since 2001, and milliseconds three more. */
#define EPOCH_DIGITS 10

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* In the pattern, 9 is any digit. */
static bool fits(const char *text, const char *pattern)
{
    for (; *pattern; text++, pattern++) {
        if (*pattern == '9' ? !isdigit((unsigned char)*text) : *text != *pattern)
            return false;
    }
    return true;
}

static int number_at(const char *digits)
{
    return (int)strtol(digits, NULL, 10);
}

int64_t line_label(const char *prefix, size_t length)
{
    char text[LONGEST_PREFIX_BYTES];

    *(char *)mempcpy(text, prefix, length < sizeof text ? length : sizeof text - 1) = '\0';

    const char *start = text + strspn(text, " ");
    const char *end = start + count_digits(start);

    if (end > start && fits(end, ": "))
        return strtoll(start, NULL, 10);
    end = strstr(text, "]<std");
    end = end ? end : strstr(text, "]:");
    for (start = end; start && start > text && isdigit((unsigned char)start[-1]);)
        start--;
    return start != end && (start == text || !strchr(":.", start[-1])) ? strtoll(start, NULL, 10)
                                                                       : -1;
}

/* Adds the fraction that may follow whole seconds. Gives the end of it. */
static const char *add_fraction(const char *text, struct line_time *time)
{
    time->tick_ns = SECOND_NS;
    if (*text != '.' && *text != ',')
        return text;
    for (text++; isdigit((unsigned char)*text); text++) {
        time->ns += (*text - '0') * (time->tick_ns / 10);
        time->tick_ns = clock_later(time->tick_ns / 10, 1);
    }
    return text;
}

static int64_t midnight_ns(const char *start, const char *clock)
{
    const size_t date_bytes = strlen("2026-01-05 ");
    const char *date = (size_t)(clock - start) >= date_bytes ? clock - date_bytes : "";

    if (!fits(date, "2099-99-99") && !fits(date, "2099/99/99"))
        return 0;

    struct tm day = {.tm_year = number_at(date) - 1900,
                     .tm_mon = number_at(date + 5) - 1,
                     .tm_mday = number_at(date + 8)};

    return timegm(&day) * SECOND_NS;
}

/* A progress bar's "[01:00:05<02:10:00" is no time of day. */
static bool read_time(const char *start, const char *text, struct line_time *time)
{
    const int before = text > start ? (unsigned char)text[-1] : ' ';
    const size_t digits = count_digits(text);

    if (fits(text, "99:99:99") && !strchr("<:", before) && !isdigit((unsigned char)text[8])) {
        time->ns =
            midnight_ns(start, text) +
            ((number_at(text) * 60 + number_at(text + 3)) * 60 + number_at(text + 6)) * SECOND_NS;
        return *add_fraction(text + 8, time) != '<';
    }
    if (digits == EPOCH_DIGITS + 3 && *text == '1' && strchr("[ ", before)) {
        *time = (struct line_time){strtoll(text, NULL, 10) * MILLISECOND_NS, MILLISECOND_NS};
        return true;
    }
    if (digits > EPOCH_DIGITS || !strchr("[ ", before) || (digits == EPOCH_DIGITS && *text > '3'))
        return false;
    time->ns = strtoll(text, NULL, 10) * SECOND_NS;

    const char *end = add_fraction(text + digits, time);

    if (digits == EPOCH_DIGITS)
        return *end == '\0' || strchr("]: ", *end);
    while (text > start && text[-1] == ' ')
        text--;
    return text > start && text[-1] == '[' && *end == ']' && time->tick_ns < SECOND_NS &&
           !memchr(text, ',', (size_t)(end - text));
}

struct line_time line_time(const char *text, size_t length)
{
    struct line_time last = {-1, SECOND_NS};
    char copy[LONGEST_PREFIX_BYTES];
    const size_t kept = length < sizeof copy ? length : sizeof copy - 1;

    *(char *)mempcpy(copy, text + length - kept, kept) = '\0';
    for (const char *next = copy; *(next += strcspn(next, "0123456789"));
         next += count_digits(next)) {
        struct line_time time;

        if (read_time(copy, next, &time))
            last = time;
    }
    return last;
}

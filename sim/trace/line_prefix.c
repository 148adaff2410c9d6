#include "sim/trace/line_prefix.h"

#include "common/base/array.h"
#include "common/base/clock.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Labels and times stand among at most so many bytes of other prefixes. */
#define LONGEST_PREFIX_BYTES 200

/* Seconds since 1970 have had so many digits since 2001. */
#define EPOCH_DIGITS 10

/* The letters stand for the digits of those fields, and ? for any one separator. */
static const char *const dates[] = {"YYYY?MM?DD?hh?mm?ss", "YYYYMMDD?hh:mm:ss", "YYYYMMDD?hhmmss",
                                    "YYYYMMDDhhmmss"};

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

/* Adds the digits that may follow whole seconds, with or without a point. Gives their end. */
static const char *add_fraction(const char *text, struct line_time *time)
{
    time->tick_ns = SECOND_NS;
    for (text += fits(text, ".9") || fits(text, ",9"); isdigit((unsigned char)*text); text++) {
        time->ns += (*text - '0') * (time->tick_ns / 10);
        time->tick_ns = clock_later(time->tick_ns / 10, 1);
    }
    return text;
}

/* This and the other readers give the end of the time, or NULL where the text is none. */
static const char *read_clock(const char *text, const char *pattern, struct line_time *time)
{
    static const char letters[] = "YMDhms";
    struct tm timestamp = {0};
    int *const fields[] = {&timestamp.tm_year, &timestamp.tm_mon, &timestamp.tm_mday,
                           &timestamp.tm_hour, &timestamp.tm_min, &timestamp.tm_sec};
    const bool has_date = *pattern == 'Y';

    for (; *pattern; text++, pattern++) {
        const char *letter = strchr(letters, *pattern);

        if (!*text || !letter != !isdigit((unsigned char)*text) ||
            (*pattern == ':' && *text != ':'))
            return NULL;
        if (letter)
            *fields[letter - letters] = *fields[letter - letters] * 10 + *text - '0';
    }
    if (isdigit((unsigned char)*text))
        return NULL;
    timestamp.tm_year = has_date ? timestamp.tm_year - 1900 : 70;
    timestamp.tm_mon -= has_date;
    timestamp.tm_mday += !has_date;
    time->ns = timegm(&timestamp) * SECOND_NS;
    text = add_fraction(text, time);
    if (fits(text, " AM") || fits(text, " PM"))
        time->ns += 12 * 3600 * SECOND_NS * ((text[1] == 'P') - (timestamp.tm_hour == 12));
    return text;
}

/* Since 1970, in seconds or in any thousandth part of them. */
static const char *read_epoch(const char *text, struct line_time *time)
{
    const size_t digits = count_digits(text);
    char seconds[EPOCH_DIGITS + 1] = "";

    if (digits < EPOCH_DIGITS || (digits - EPOCH_DIGITS) % 3 != 0 || *text > '3')
        return NULL;
    time->ns = strtoll(memcpy(seconds, text, EPOCH_DIGITS), NULL, 10) * SECOND_NS;
    text = add_fraction(text + EPOCH_DIGITS, time);
    return strchr("]: ", *text) ? text : NULL;
}

/* Since some start: in brackets, or after a label at most, since a loss looks alike. */
static const char *read_seconds(const char *start, const char *text, struct line_time *time)
{
    const char *point = text + count_digits(text);
    const bool is_first = text == start + strspn(start, " ") ||
                          text == start + strspn(start, " 0123456789") + strlen(": ");

    if (*point != '.' || point - text >= EPOCH_DIGITS)
        return NULL;
    time->ns = strtoll(text, NULL, 10) * SECOND_NS;

    const char *end = add_fraction(point, time);

    while (text > start && text[-1] == ' ')
        text--;
    if (text > start && text[-1] == '[')
        return *end == ']' ? end : NULL;
    return is_first && time->tick_ns <= MILLISECOND_NS && strcmp(end, " ") == 0 ? end : NULL;
}

static const char *read_time(const char *start, const char *text, struct line_time *time)
{
    const int before = text > start ? text[-1] : ' ';
    /* A date after a dash is part of a name, as in "job-20260105-100000". */
    const bool is_word = !isalnum((unsigned char)before) && !strchr("-_./=", before);
    const char *end = NULL;

    for (size_t i = 0; !end && is_word && fits(text, "2099") && i < COUNT_OF(dates); i++)
        end = read_clock(text, dates[i], time);
    if (!end && before != '<' && (before != ':' || text - start < 2 || !fits(text - 2, "9")))
        end = read_clock(text, "hh:mm:ss", time);
    if (!end && is_word)
        end = read_epoch(text, time);
    if (!end && is_word)
        end = read_seconds(start, text, time);
    /* A progress bar's "[01:00:05<02:10:00" is no time of day. */
    return end && *end != '<' ? end : NULL;
}

struct line_time line_time(const char *text, size_t length)
{
    struct line_time last = {-1, SECOND_NS};
    char copy[LONGEST_PREFIX_BYTES];
    const size_t kept = length < sizeof copy ? length : sizeof copy - 1;

    *(char *)mempcpy(copy, text + length - kept, kept) = '\0';
    for (const char *next = copy; *(next += strcspn(next, "0123456789"));) {
        struct line_time time;
        const char *end = read_time(copy, next, &time);

        last = end ? time : last;
        next = end ? end : next + count_digits(next);
    }
    return last;
}

const char *line_skip_time(const char *start, const char *name)
{
    const size_t before = strlen("10:00:");
    struct line_time time = {0};

    if ((size_t)(name - start) >= before && fits(name - before, "99:99:99"))
        return add_fraction(name + 2, &time);
    return fits(name, "1999999999.9") ? add_fraction(name + EPOCH_DIGITS, &time) : name;
}

#include "cli/timestamp.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#include <string.h>
#include <time.h>

/* Well within what a message can carry. */
#define LATEST_S (INT64_MAX / 4 / SECOND_NS)

struct zone {
    bool is_local;
    long east_s; /* of UTC */
};

/* What follows a time: nothing, "Z", " UTC" or "+01:00". Logs put a fraction of a second first. */
static bool read_zone(const char *rest, bool follows_seconds, struct zone *zone)
{
    struct tm calendar = {0};

    if (follows_seconds && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    *zone = (struct zone){.is_local = *rest == '\0'};
    if (zone->is_local || strcmp(rest, " UTC") == 0)
        return true;
    rest = strptime(rest, "%z", &calendar);
    zone->east_s = calendar.tm_gmtoff;
    return rest && *rest == '\0';
}

static time_t seconds_of(struct tm calendar, struct zone zone)
{
    calendar.tm_isdst = -1;
    return zone.is_local ? mktime(&calendar) : timegm(&calendar) - zone.east_s;
}

/* The latest such time of day before the anchor, or the first after it. */
static time_t place_in_day(struct tm time, struct zone zone, enum timestamp_anchor anchor,
                           time_t anchor_s)
{
    struct tm day;

    (zone.is_local ? localtime_r : gmtime_r)(&(time_t){anchor_s + zone.east_s}, &day);
    day.tm_hour = time.tm_hour;
    day.tm_min = time.tm_min;
    day.tm_sec = time.tm_sec;
    if (anchor == TIMESTAMP_BEFORE_NOW && seconds_of(day, zone) > anchor_s)
        day.tm_mday--;
    /* "14:03" is still today for a recording that began at 14:03:20. */
    if (anchor == TIMESTAMP_AFTER_START && seconds_of(day, zone) < anchor_s - 60)
        day.tm_mday++;
    return seconds_of(day, zone);
}

static bool read_calendar(const char *text, enum timestamp_anchor anchor, time_t anchor_s,
                          time_t *seconds)
{
    static const char *const formats[] = {"%H:%M:%S",          "%H:%M",
                                          "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M",
                                          "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm calendar = {0};
        struct zone zone;
        const char *rest = strptime(text, formats[i], &calendar);

        if (!rest || !read_zone(rest, strchr(formats[i], 'S'), &zone))
            continue;
        *seconds = strchr(formats[i], 'Y') ? seconds_of(calendar, zone)
                                           : place_in_day(calendar, zone, anchor, anchor_s);
        return true;
    }
    return false;
}

bool timestamp_parse(const char *text, enum timestamp_anchor anchor, int64_t anchor_unix_ns,
                     int64_t *unix_ns, struct error *error)
{
    time_t seconds;
    int64_t length_ns;

    if (read_calendar(text, anchor, anchor_unix_ns / SECOND_NS, &seconds))
        *unix_ns = clock_later(clock_earlier(seconds, LATEST_S), 0) * SECOND_NS;
    else if (!units_parse_time(text, &length_ns, error))
        return error_set(error, "\"%s\" is not a time; write 14:03, 2026-03-01T14:03:20Z or 90s",
                         text);
    else if (anchor == TIMESTAMP_BEFORE_NOW)
        *unix_ns = anchor_unix_ns - length_ns;
    else
        *unix_ns = anchor_unix_ns + clock_earlier(length_ns, LATEST_S * SECOND_NS);
    return (*unix_ns > 0 && *unix_ns < LATEST_S * SECOND_NS) ||
           error_set(error, "\"%s\" is too far from the present", text);
}

bool timestamp_is_length(const char *text, int64_t *length_ns)
{
    struct error ignored;

    return units_parse_time(text, length_ns, &ignored);
}

struct timestamp_text timestamp_format(int64_t unix_ns, bool has_date)
{
    const time_t seconds = unix_ns / SECOND_NS;
    struct timestamp_text timestamp = {""};
    struct tm calendar;

    localtime_r(&seconds, &calendar);
    strftime(timestamp.text, sizeof timestamp.text, has_date ? "%F %T %Z" : "%T", &calendar);
    return timestamp;
}

#include "common/base/log.h"

#include "common/base/clock.h"
#include "common/base/name.h"

#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#define MAX_WARNINGS_IN_A_SECOND 5

static void write_line(FILE *stream, const char *level, char *text)
{
    struct timespec now;
    struct tm broken_down;
    char stamp[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&now.tv_sec, &broken_down));
    name_make_printable(text);
    fprintf(stream, "%s.%03ldZ %s %s\n", stamp, now.tv_nsec / 1000000, level, text);
}

void log_info(struct log *log, const char *format, ...)
{
    va_list arguments;
    char text[1024];

    if (!log)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    write_line(log->stream, "info", text);
}

static bool may_warn(struct log *log)
{
    const int64_t second = clock_now_ns() / SECOND_NS;
    char text[64];

    if (second != log->second)
        log->warnings_in_second = 0;
    log->second = second;
    if (++log->warnings_in_second > MAX_WARNINGS_IN_A_SECOND) {
        log->warnings_withheld++;
        return false;
    }
    if (log->warnings_withheld > 0) {
        snprintf(text, sizeof text, "%" PRIu64 " warnings were left out", log->warnings_withheld);
        write_line(log->stream, "warning", text);
        log->warnings_withheld = 0;
    }
    return true;
}

void log_warning(struct log *log, const char *format, ...)
{
    va_list arguments;
    char text[1024];

    if (!log)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    flockfile(log->stream);
    if (may_warn(log))
        write_line(log->stream, "warning", text);
    funlockfile(log->stream);
}

#include "plugin/nccl/logger.h"

#include "common/base/atomic.h"

#include <stdarg.h>
#include <stdio.h>

/* NCCL cuts its own lines at this length. */
#define LINE_BYTES 1024

static nccl_logger *current;
static void (*warning_handler)(const char *text);

void logger_set(nccl_logger *logger)
{
    store_relaxed(&current, logger);
}

void logger_print(enum nccl_log_level level, const char *place, int line, const char *format, ...)
{
    nccl_logger *logger = load_relaxed(&current);
    char text[LINE_BYTES];
    va_list arguments;

    if (!logger)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    logger((int)level, level == NCCL_LOG_WARN ? NCCL_LOG_ALL : NCCL_LOG_INIT | NCCL_LOG_NET, place,
           line, "Tactus: %s", text);
}

__attribute__((format(printf, 5, 6))) static void pass_on_warning(int level, unsigned long flags,
                                                                  const char *place, int line,
                                                                  const char *format, ...)
{
    void (*handler)(const char *) = load_relaxed(&warning_handler);
    char text[LINE_BYTES];
    va_list arguments;

    (void)flags, (void)place, (void)line;
    if (!handler || level != NCCL_LOG_WARN)
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    handler(text);
}

nccl_logger *logger_for_warnings(void (*handler)(const char *text))
{
    store_relaxed(&warning_handler, handler);
    return pass_on_warning;
}

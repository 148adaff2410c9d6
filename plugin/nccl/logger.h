/*
 * All that the plugin prints goes through NCCL's logger, so that it obeys NCCL_DEBUG and lands
 * where the job's other NCCL messages do. Any thread may call. Until a logger is set, messages
 * are dropped.
 */
#pragma once

#include "plugin/nccl/abi.h"

void logger_set(nccl_logger *logger);

/*
 * For a program that stands in NCCL's place: a logger that gives each warning to `handler`, which
 * may be NULL, and drops the rest. A process has one handler.
 */
nccl_logger *logger_for_warnings(void (*handler)(const char *text));

/* One line, without a newline. "Tactus: " is put in front. */
#define logger_warn(...) logger_print(NCCL_LOG_WARN, __func__, __LINE__, __VA_ARGS__)
#define logger_info(...) logger_print(NCCL_LOG_INFO, __func__, __LINE__, __VA_ARGS__)

void logger_print(enum nccl_log_level level, const char *place, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5), cold));

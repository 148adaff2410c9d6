/*
 * What NCCL's net and profiler interfaces have in common. No NCCL package ships their headers, so
 * we declare the types ourselves, and layout.c asserts that their layout is NCCL's.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum nccl_result {
    NCCL_SUCCESS,
    NCCL_CUDA_ERROR,
    NCCL_SYSTEM_ERROR,
    NCCL_INTERNAL_ERROR,
    NCCL_INVALID_ARGUMENT,
    NCCL_INVALID_USAGE,
    NCCL_REMOTE_ERROR,
    NCCL_IN_PROGRESS,
};

enum nccl_log_level {
    NCCL_LOG_NONE,
    NCCL_LOG_VERSION,
    NCCL_LOG_WARN,
    NCCL_LOG_INFO,
    NCCL_LOG_ABORT,
    NCCL_LOG_TRACE,
};

/* The subsystems of NCCL_DEBUG_SUBSYS. */
#define NCCL_LOG_INIT 0x1UL
#define NCCL_LOG_NET 0x10UL
#define NCCL_LOG_ALL (~0UL)

typedef void nccl_logger(int level, unsigned long subsystems, const char *file, int line,
                         const char *format, ...);

/* Sends that one operation keeps in flight on a connection. */
#define NCCL_STEPS 8
#define NCCL_CHANNELS 64

#include "plugin/transport/host/fault.h"

#include "plugin/nccl/logger.h"
#include "plugin/transport/host/bounds.h"

#include <stdarg.h>
#include <stdio.h>

enum nccl_result fault_raise(struct fault *fault, enum nccl_result result, const char *format, ...)
{
    struct error cause;
    va_list arguments;

    if (fault->result != NCCL_SUCCESS)
        return fault->result;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    fault->result = fault_report(fault->place, result, &cause);
    return result;
}

enum nccl_result fault_raise_overflow(struct fault *fault, size_t send_bytes, size_t receive_bytes)
{
    return fault_raise(fault, NCCL_INVALID_USAGE,
                       "a send of %zu bytes met a receive of %zu; check that all ranks make the "
                       "same calls with the same NCCL settings",
                       send_bytes, receive_bytes);
}

enum nccl_result fault_check_group(struct fault *fault, int buffer_count)
{
    if (buffer_count >= 1 && buffer_count <= MAX_GROUPED)
        return fault->result;
    return fault_raise(fault, NCCL_INVALID_ARGUMENT, "a receive has %d buffers, not 1 to %d",
                       buffer_count, MAX_GROUPED);
}

enum nccl_result fault_report(const char *place, enum nccl_result result, const struct error *error)
{
    logger_warn("%s: %s", place, error->text);
    return result;
}

enum nccl_result fault_report_no_memory(const char *place)
{
    logger_warn("%s: out of memory", place);
    return NCCL_SYSTEM_ERROR;
}

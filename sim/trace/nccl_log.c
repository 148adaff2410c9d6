/* A log written with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL. */
#include "common/base/array.h"
#include "sim/trace/nccl_line.h"
#include "sim/trace/trace.h"

#include <string.h>

static bool recognise_nccl_log(const struct source *source)
{
    const bool is_coloured = source_has_text(source, "\033[") && source_has_text(source, "NCCL");

    return source_has_text(source, "] NCCL INFO ") ||
           (source_has_text(source, "INFO") &&
            (is_coloured || source_has_text(source, ": opCount ")));
}

static bool take_line(struct call_log *log, struct nccl_line *line, struct error *error)
{
    /* ncclDataType_t, from int8 to the two 8-bit floats. */
    static const uint8_t element_bytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

    if (line->is_broken) {
        log->broken_count++;
        return true;
    }
    if (line->record.type != RECORD_CALL)
        return call_log_add(log, &line->record, error);
    if (line->datatype >= (int64_t)COUNT_OF(element_bytes))
        return error_set(error, "unknown datatype %lld", (long long)line->datatype);
    if ((double)line->count > TRACE_MAX_BYTES)
        return error_set(error, "a count of %lld cannot be right", (long long)line->count);
    line->record.bytes = (uint64_t)line->count * element_bytes[line->datatype];
    log->tick_ns = clock_earlier(log->tick_ns, line->tick_ns);
    return call_log_add(log, &line->record, error);
}

static bool read_lines(struct call_log *log, struct source *source, struct error *error)
{
    for (char *start; source_line(source, &start, error);) {
        struct nccl_line line;

        if (!start)
            return true;
        nccl_line_strip_colours(start);
        if (strstr(start, "x across cluster]") && strstr(start, " NCCL INFO "))
            log->ray_folded_count++;

        const char *text = start;

        while (nccl_line_next(start, &text, &line)) {
            if (!take_line(log, &line, error))
                return source_wrap(source, error);
        }
        log->broken_count += text == start && strstr(start, "opCount") && strstr(start, "sendbuff");
    }
    return false;
}

static enum trace_outcome read_nccl_log(struct trace *trace, struct source *source,
                                        struct error *error)
{
    if (!call_log_start_file(&trace->log, source->path, error))
        return TRACE_FAILED;

    const size_t earlier_calls = trace->log->call_count;

    if (!read_lines(trace->log, source, error))
        return TRACE_FAILED;
    return trace->log->call_count > earlier_calls ? TRACE_READ : TRACE_NO_CALLS;
}

const struct trace_format nccl_log_trace = {"NCCL log", "; log with NCCL_DEBUG_SUBSYS=INIT,COLL",
                                            false, recognise_nccl_log, read_nccl_log};

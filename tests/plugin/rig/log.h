// NCCL's logger, and the lines that it has had since forget_log().
#pragma once

#include <cstdarg>
#include <map>
#include <mutex>
#include <string>
#include <vector>

extern "C" {
#include "plugin/nccl/net.h"
}

inline std::mutex log_mutex;
inline std::map<int, std::vector<std::string>> log_lines;

__attribute__((format(printf, 5, 6))) inline void
test_logger(int level, unsigned long, const char *, int, const char *format, ...)
{
    const std::lock_guard lock(log_mutex);
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_lines[level].push_back(text);
}

inline std::vector<std::string> logged(nccl_log_level level)
{
    const std::lock_guard lock(log_mutex);

    return log_lines[level];
}

inline void forget_log()
{
    const std::lock_guard lock(log_mutex);

    log_lines.clear();
}

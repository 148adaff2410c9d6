/* A formatted string that is returned by value, so that `text_format(...).text` can be an argument.
 */
#pragma once

#include <limits.h>

struct text {
    char text[PATH_MAX]; /* what does not fit is cut off */
};

struct text text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

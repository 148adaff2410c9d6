/* Text for a page. Both come back by value, so that they can be arguments of printf(). */
#pragma once

#include "common/base/name.h"

#include <stddef.h>

struct html {
    char text[6 * NAME_BYTES]; /* no character's escape is longer than six */
};

/* Safe as an element's content and in a quoted attribute. It takes no more than a name's length. */
struct html html_escape(const char *text);

/* The same, cut to so many characters, with an ellipsis in the middle: names differ at the ends. */
struct html html_shorten(const char *text, size_t max_characters);

static inline const char *html_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

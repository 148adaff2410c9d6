/* Characters that text pasted from a page or a chat has, and that an editor shows as plain ones. */
#pragma once

#include <stddef.h>

/* What to call one that the text has, with what to type instead; NULL if there is none. */
const char *lookalike_in(const char *text, size_t length);

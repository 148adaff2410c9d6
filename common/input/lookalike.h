/* Finds characters that look like ASCII but are not, such as curly quotes in pasted text. */
#pragma once

#include <stddef.h>

/* Describes one such character in the text, and what to type instead; NULL if there is none. */
const char *lookalike_in(const char *text, size_t length);

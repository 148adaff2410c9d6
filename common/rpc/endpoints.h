/* A list of schedulers as agents and commands take it: with commas, the preferred one first. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

#define ENDPOINTS_MAX 8

/* Cuts the text at its commas, and points into it. */
bool endpoints_split(char *text, const char *endpoints[ENDPOINTS_MAX], size_t *count,
                     struct error *error);

bool endpoints_check(const char *text, struct error *error);

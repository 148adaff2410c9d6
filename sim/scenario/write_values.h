/* Values that several parts of a written scenario have. */
#pragma once

#include "sim/scenario/scenario.h"

#include <stdio.h>

/* Quoted, where YAML needs that. */
void write_text(const char *text, FILE *stream);

/* Hosts or switches, as a host list. */
void write_nodes(const struct fabric *fabric, const uint32_t *nodes, size_t count, FILE *stream);

/* Its keys, with no braces. */
void write_access(const struct fabric *fabric, const struct access *access, FILE *stream);

/* Writes out the answer to `tactus why`. */
#pragma once

#include "common/wire/message.h"

#include <stdio.h>

void why_write_text(const struct explanation *explanation, FILE *stream);
bool why_write_json(const struct explanation *explanation, FILE *stream, struct error *error);

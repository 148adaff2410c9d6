/* `tactus why --timeline` */
#pragma once

#include "common/wire/message.h"

/* Asks a scheduler about the request's job, and prints a trace. */
bool why_timeline(const char *endpoint, const char *keys, struct request request,
                  struct error *error);

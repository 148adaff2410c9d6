/* Writes out the episodes of a job's health, for `tactus why`. */
#pragma once

#include "common/json/json.h"
#include "common/wire/message.h"

/* A paragraph for each, after a blank line. */
void why_write_episodes(const struct explanation *explanation, FILE *stream);

/* Writes members into the answer's object. */
void why_write_episodes_json(struct json *json, const struct explanation *explanation);

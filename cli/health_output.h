/* Writes out a job's health, for `status` and `why`. */
#pragma once

#include "common/json/json.h"
#include "common/wire/health.h"

/* Writes its members into an object that the caller has opened. */
void health_write_json(struct json *json, const struct health *health);

void health_write_rank_json(struct json *json, const char *key, const struct health_rank *rank);

/* A line, after `indent`, for each rank and connection that is to blame, and one for the links. */
void health_write_culprits(const struct health *health, const char *indent, FILE *stream);

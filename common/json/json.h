/*
 * Writes one JSON object to a stream, over yajl. `key` names a member of the enclosing object, and
 * is NULL elsewhere. A failure is remembered and reported by json_finish().
 */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

struct json {
    struct yajl_gen_t *generator;
    FILE *stream;
    bool failed;
};

/* Opens the object. */
void json_start(struct json *json, FILE *stream);

/* Closes the object, ends the line, flushes the stream and releases what json_start() took. */
bool json_finish(struct json *json, struct error *error);

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* A NULL string, and a number that is not finite, are written as null. */
void json_string(struct json *json, const char *key, const char *value);
void json_text(struct json *json, const char *key, const char *value); /* and so is "" here */
void json_number(struct json *json, const char *key, double value);
void json_count(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);

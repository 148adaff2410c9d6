#include "common/json/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

static void print(void *stream, const char *text, size_t length)
{
    fwrite(text, 1, length, stream);
}

static void note(struct json *json, yajl_gen_status status)
{
    json->failed |= status != yajl_gen_status_ok;
}

static void write_text(struct json *json, const char *text)
{
    note(json, yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text)));
}

/* Writes the key, if any, and says whether a value may follow. */
static bool begin(struct json *json, const char *key)
{
    if (!json->failed && key)
        write_text(json, key);
    return !json->failed;
}

void json_start(struct json *json, FILE *stream)
{
    json->generator = yajl_gen_alloc(NULL);
    json->stream = stream;
    json->failed = !json->generator;
    if (json->generator)
        yajl_gen_config(json->generator, yajl_gen_print_callback, print, stream);
    json_open_object(json, NULL);
}

bool json_finish(struct json *json, struct error *error)
{
    json_close_object(json);
    if (json->generator)
        yajl_gen_free(json->generator);
    fputc('\n', json->stream);
    if (fflush(json->stream) != 0 || ferror(json->stream))
        return error_set(error, "cannot write the result: %s", strerror(errno));
    return !json->failed || error_set(error, "cannot put the result into JSON");
}

void json_open_object(struct json *json, const char *key)
{
    if (begin(json, key))
        note(json, yajl_gen_map_open(json->generator));
}

void json_close_object(struct json *json)
{
    if (begin(json, NULL))
        note(json, yajl_gen_map_close(json->generator));
}

void json_open_array(struct json *json, const char *key)
{
    if (begin(json, key))
        note(json, yajl_gen_array_open(json->generator));
}

void json_close_array(struct json *json)
{
    if (begin(json, NULL))
        note(json, yajl_gen_array_close(json->generator));
}

void json_string(struct json *json, const char *key, const char *value)
{
    if (!begin(json, key))
        return;
    if (value)
        write_text(json, value);
    else
        note(json, yajl_gen_null(json->generator));
}

void json_text(struct json *json, const char *key, const char *value)
{
    json_string(json, key, *value ? value : NULL);
}

static void write_digits(struct json *json, const char *key, const char *digits)
{
    if (begin(json, key))
        note(json, yajl_gen_number(json->generator, digits, strlen(digits)));
}

void json_number(struct json *json, const char *key, double value)
{
    char digits[32];

    if (!isfinite(value)) {
        json_string(json, key, NULL);
        return;
    }
    /* yajl's own format prints 0.1 with twenty digits. */
    snprintf(digits, sizeof digits, "%.15g", value);
    write_digits(json, key, digits);
}

void json_count(struct json *json, const char *key, uint64_t value)
{
    char digits[32];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    write_digits(json, key, digits);
}

void json_bool(struct json *json, const char *key, bool value)
{
    if (begin(json, key))
        note(json, yajl_gen_bool(json->generator, value));
}

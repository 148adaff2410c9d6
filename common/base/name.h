/* Names of jobs, tenants and hosts. They come from users and end up in logs and terminals. */
#pragma once

#include <stdbool.h>

/* Room for the longest name and its terminator. */
#define NAME_BYTES 128

/* Whether it is not empty, fits in NAME_BYTES, and is UTF-8 without control characters. */
bool name_is_valid(const char *name);

/* Replaces each control character, and each byte that is not UTF-8, with '?'. */
void name_make_printable(char *text);

/* Copies as much of `text` as fits, made printable. */
void name_copy(char name[NAME_BYTES], const char *text);

/* What tells jobs apart. The padding of the names is zero, so the whole struct can be a map's key.
 */
struct job_key {
    char name[NAME_BYTES];
    char tenant[NAME_BYTES];
};

struct job_key job_key_of(const char *name, const char *tenant);

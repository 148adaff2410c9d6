/* The secret by which an HTTP client shows that it may see the names of jobs and tenants. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

struct token {
    uint8_t digest[32];
};

/* The file holds one line. Like a secret key, it is refused if every user can read or write it. */
bool token_read(struct token *token, const char *path, struct error *error);

/* `authorization` is the value of that header: "Bearer", and the token. */
bool token_matches(const struct token *token, const char *authorization);

/* A copy of a health that borrows nothing: it, its lists and its texts are one block of memory. */
#pragma once

#include "common/wire/health.h"

size_t health_copy_bytes(const struct health *health);

/* `block` has that many bytes, and is aligned as by malloc(). NULL where it is NULL. */
struct health *health_copy(const struct health *health, void *block);

/*
 * msgpack-c allocates for as many elements as an array claims to have, before it has seen one, so
 * five bytes can ask it for 100 GB. Bytes from outside pass through here first.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the bytes are exactly one value, with every element that it claims. */
bool validate_msgpack(const void *bytes, size_t length);

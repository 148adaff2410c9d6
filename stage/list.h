/*
 * A list of files: a path on each line, or between NULs, relative to the origin or starting with
 * the origin's own path. Almost any line can be a file's name, so each is taken as it stands.
 */
#pragma once

#include "common/input/source.h"
#include "stage/origin.h"

bool list_can_be_read_twice(const char *path);

/* Visits the paths in order. One that names nothing, or leads out of the origin, is a fault. */
bool list_read(struct source *list, const struct origin *origin, const struct visitor *visitor,
               struct error *error);

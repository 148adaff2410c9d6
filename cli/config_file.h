/*
 * A YAML file that holds what a command's flags do: `policy: tactus` for `--policy tactus`.
 * A switch is true or false. A list stands for "a,b", and a mapping for "a=1,b=2".
 */
#pragma once

#include "cli/command.h"
#include "common/input/document.h"

/* A zeroed one is empty. The flags' values point into it. */
struct config_file {
    struct document document;
    char **texts; /* by flag; NULL where the file gave no value */
    const struct flag *flags;
};

/* Sets the flags that have no value yet. Call config_clear() whether or not it succeeds. */
bool config_file_read(struct config_file *config, const char *path, const struct flag *flags,
                      struct error *error);

/* The node that gave the named flag its value, or NULL if the file did not. */
const struct node *config_file_find(const struct config_file *config, const char *name);

void config_file_clear(struct config_file *config);

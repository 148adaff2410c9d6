/* `tactus status` for a person. */
#pragma once

#include "common/wire/message.h"

void status_tables_print(const struct status *status);

/* For a status that was asked for with that job. */
void status_tables_print_paths(const struct status *status, const char *job);

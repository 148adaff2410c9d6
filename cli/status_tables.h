/* `tactus status` for a person. */
#pragma once

#include "common/wire/message.h"

void status_tables_print(const struct status *status);

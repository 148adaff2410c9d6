/* Takes out of an answer to `tactus why` all that a tenant may not see. */
#pragma once

#include "common/wire/message.h"

/*
 * Leaves no link and no other tenant's job, nor how many of either there were. The explanation's
 * lists must be the caller's to change.
 */
void why_redact(struct explanation *explanation, const char *tenant);

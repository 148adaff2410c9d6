/* Turns the failure of a libibverbs call into a fault that says what to check. */
#pragma once

#include "plugin/transport/host/fault.h"

/* Raises the fault "cannot ACTION", and returns false. */
bool verbs_fail(struct fault *fault, const char *action, int error_number);

/*
 * The name under which the scheduler knows a job. All of the job's ranks must arrive at the same.
 */
#pragma once

#include "common/base/name.h"

#include <stdint.h>

/*
 * Where the environment does not name the job, its name is KIND-ID, such as that of its first
 * communicator.
 */
void job_name_find(char name[NAME_BYTES], const char *kind, uint64_t id);

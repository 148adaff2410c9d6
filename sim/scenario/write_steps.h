/* Writes a job's steps, with what repeats folded. */
#pragma once

#include "sim/scenario/scenario.h"

#include <stdio.h>

/* False when memory runs out. */
bool write_steps(const struct fabric *fabric, const struct scenario_job *job, FILE *stream);

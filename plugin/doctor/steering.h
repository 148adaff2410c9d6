/* Private to this folder. */
#pragma once

#include "plugin/doctor/doctor.h"

struct status;

/* Sums up the running jobs that a scheduler shows. */
void steering_judge_status(struct doctor *doctor, const struct status *status);

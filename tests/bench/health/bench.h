/* The parts of scripts/bench/health-simulation. Each prints lines of a name and values. */
#pragma once

#include <stdint.h>

/* These run the seeded jobs (jobs.h) from `first` on. */
void bench_alarms(uint32_t first, uint32_t count);
void bench_faults(uint32_t first, uint32_t count);

void bench_scale(uint32_t hosts);
void bench_messages(void);

/* A driver's own statistics, as `ethtool -S` shows them. Sysfs has no count of pause frames. */
#pragma once

#include "model/counters/port.h"

/* The sum of those whose names are wanted; unknown where there is none. */
struct counter ethtool_sum(const char *interface, bool (*is_wanted)(const char *name));

/* Whether a statistic of this name counts pause frames received, of any priority. */
bool ethtool_counts_pauses(const char *name);

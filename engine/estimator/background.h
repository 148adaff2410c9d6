/*
 * Background traffic is what a link's counters show beyond the work that its senders report.
 * Samples are gathered into windows that are long enough for the two to be compared.
 */
#pragma once

#include "engine/estimator/state.h"

/* Adds a sample to the link's open window. Returns whether that window is now complete. */
bool background_gather(struct estimator_link *link, const struct window *sample);

/* Takes what no sender can account for in the window to be background traffic. */
void background_judge(struct estimator_link *link, const struct window *window, int64_t now_ns);

/* A window is missing or cannot be judged. Only counters can show that the traffic has gone. */
void background_skip_window(struct estimator_link *link);

/* Whether there is so much that it would take the bandwidth that paced jobs free. */
bool background_is_greedy(const struct estimator_link *link);

/* Call before the use is removed: its traffic is still to appear in the counters. */
void background_drop_use(struct estimator_link *link, const struct sender_use *use, int64_t now_ns);

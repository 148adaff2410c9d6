/*
 * Counters say which links carry background traffic, but a burst is over before they can say when.
 * The collectives that cross such a link can. Within a report or two they fall short of their
 * orders, and by passing their plan again they show that the burst is over.
 */
#pragma once

#include "engine/estimator/state.h"

/* Sets or clears `burst_until_ns` on the sender's links, by its latest work. */
void burst_note_work(struct estimator_sender *sender, const struct work_span *added,
                     int64_t now_ns);

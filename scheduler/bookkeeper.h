/*
 * Keeps the books of a running scheduler. It is given the same records as a recording, and works
 * through them on a thread of its own, so that accounting never delays an order.
 */
#pragma once

#include "analysis/attribution/accountant.h"
#include "scheduler/recorder.h"

struct bookkeeper {
    struct recorder *inbox;
    struct books *books;

    /* Its thread's. */
    struct accountant *accountant;
    msgpack_zone *zone;
};

struct bookkeeper *bookkeeper_start(struct error *error);
void bookkeeper_stop(struct bookkeeper *bookkeeper);

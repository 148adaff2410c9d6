/*
 * What the scheduler reads for itself, beside what agents tell it: the fabric's file, and the
 * switches' counters. It belongs to the daemon's thread.
 */
#pragma once

#include "model/topology/topology.h"
#include "scheduler/scheduler.h"

/* The texts must outlive the inputs. */
struct inputs_options {
    const char *fabric_path; /* or NULL */
    struct topology_options topology;
    const char *scrape; /* a URL or a file, which needs a fabric; or NULL */
    struct log *log;
};

struct inputs;

struct inputs *inputs_open(const struct inputs_options *options, struct error *error);

/* After the scheduler that uses the fabric has been destroyed. */
void inputs_close(struct inputs *inputs);

/* Empty where there is no file. Valid until a reload succeeds. */
struct fabric *inputs_fabric(struct inputs *inputs);

/* Hands on a little of what has been scraped. Returns when to call again. */
int64_t inputs_serve(struct inputs *inputs, struct scheduler *scheduler);

/* Reads the files again. If one is bad, it says so in the log and changes nothing. */
void inputs_reload(struct inputs *inputs, struct scheduler *scheduler);

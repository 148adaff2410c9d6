/*
 * What the scheduler reads for itself, beside what agents tell it: the fabric's file, and the
 * switches' counters. It belongs to the daemon's thread.
 */
#pragma once

#include "model/topology/topology.h"
#include "scheduler/scheduler.h"

/* The texts must outlive the feeds. */
struct feeds_options {
    const char *fabric_path; /* or NULL */
    struct topology_options topology;
    const char *scrape; /* a URL or a file, which needs a fabric; or NULL */
    struct log *log;
};

struct feeds;

struct feeds *feeds_open(const struct feeds_options *options, struct error *error);

/* After the scheduler that uses the fabric has been destroyed. */
void feeds_close(struct feeds *feeds);

/* Empty where there is no file. Valid until a reload succeeds. */
struct fabric *feeds_fabric(struct feeds *feeds);

/* Hands on a little of what has been scraped. Returns when to call again. */
int64_t feeds_serve(struct feeds *feeds, struct cluster *cluster);

/* Reads the files again. If one is bad, it says so in the log and changes nothing. */
void feeds_reload(struct feeds *feeds, struct cluster *cluster);

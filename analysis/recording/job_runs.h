/*
 * Tells the runs of a job's name apart (docs/traces.md). Private to reader.c.
 *
 * Patterns that are marked as one run, or have one communicator, are joined first. Each of the rest
 * then joins the run that last had its hosts, if it overlaps that or follows it closely.
 */
#pragma once

#include "analysis/recording/archive.h"

/* Sets the archive's jobs, and that of each pattern. False when memory runs out. */
bool job_runs_find(struct archive *archive);

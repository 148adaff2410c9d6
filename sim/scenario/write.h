/* Writes a scenario as YAML that reads back the same, short enough for a person to edit. */
#pragma once

#include "common/base/claim.h"
#include "model/topology/topology.h"
#include "sim/scenario/scenario.h"

/*
 * The notes go on top, as comments. Given a `fabric_path`, the fabric is that file with those
 * options; otherwise it is spelled out. The caller checks the stream. False when memory runs out.
 */
bool scenario_write(const struct scenario *scenario, const char *fabric_path,
                    const struct topology_options *options, FILE *stream);

/* What scenario_write() gives, as opposed to a scenario that a person wrote. */
extern const struct file_kind written_scenario_kind;

/* A `fabric` key that names a topology file, with what the options supply. */
void write_fabric_file(const char *path, const struct topology_options *options, FILE *stream);

/* The rest is shared by the parts of the writer. */

void write_text(const char *text, FILE *stream);

/* Hosts or switches, as a host list. */
void write_nodes(const struct fabric *fabric, const uint32_t *nodes, size_t count, FILE *stream);

/* Its keys, with no braces. */
void write_access(const struct fabric *fabric, const struct access *access, FILE *stream);

bool write_steps(const struct fabric *fabric, const struct scenario_job *job, FILE *stream);

/*
 * Works out when a job will wait for one of its own transfers, whatever deadline it gave. Nobody
 * reports that, but a job that is training reads only what it will soon need, sends no collectives
 * while it waits, and will want one checkpoint finished by the time of the next.
 */
#pragma once

#include "engine/state.h"

/* The job, if there is one, has just begun this transfer. */
void awaited_note_transfer(struct engine_transfer *transfer, struct engine_job *maker,
                           bool is_write, int64_t now_ns);

/* Call before a job is freed. */
void awaited_forget_job(const struct engine *engine, const struct engine_job *job);

/* Before a decision: sets `awaited_ns` for each of the group's transfers. */
void awaited_update(const struct group *group);

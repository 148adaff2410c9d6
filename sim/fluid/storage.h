/* A simulated job's loaders and checkpoint writers, which run beside its steps. */
#pragma once

#include "sim/fluid/world.h"

struct storage;

/* The world owns it. `wake` is called whenever all hosts have ended one more transfer of an access.
 */
struct storage *storage_create(struct world *world, size_t job,
                               bool (*wake)(void *owner, struct error *error), void *owner);

/* The job arrives, and leaves. */
void storage_begin(struct storage *storage);
void storage_stop(struct storage *storage);

/* The job has come to a step with this access. Returns whether it may have to wait. */
bool storage_pass(struct storage *storage, uint32_t access);

/* Whether the job, which has used the access, must go on waiting. */
bool storage_is_behind(const struct storage *storage, uint32_t access);

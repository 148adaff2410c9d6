/* Writes into a rank's page what the plugin would (plugin/observer/progress.h). */
#pragma once

#include "tests/support/training/state.h"

void model_page_open(struct model_rank *rank);
void model_page_close(const struct model_rank *rank);

/* Its CPU launches a collective, its GPU begins it, and it ends. */
void model_page_launch(struct model_seat *seat, const struct model_operation *operation);
void model_page_begin(struct model_seat *seat, int64_t time_ns);
void model_page_end(struct model_seat *seat, int64_t time_ns);

/* Copies the counts of its connections. */
void model_page_write_chunks(const struct model_seat *seat);

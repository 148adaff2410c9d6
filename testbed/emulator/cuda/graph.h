/*
 * A graph is the captured tasks in the order of the calls, which is one of the orders that a GPU
 * may run them in. A launch submits them all to one stream. One thread at a time may use a graph.
 */
#pragma once

#include "testbed/emulator/cuda/stream.h"

/* False for NULL. Streams and events keep naming a graph, so one is emptied but never freed. */
bool graph_is_capturing(cudaGraph_t graph);

/* Takes the task. */
void graph_add(cudaGraph_t graph, struct task *task);

/* Each launch will wait for the event, as it then stands. */
void graph_add_wait(cudaGraph_t graph, cudaEvent_t event);

/* Turns the engine's speeds into rates, and sends each agent all that is in force on its host. */
#pragma once

#include "scheduler/core/cluster.h"

/* Asks the engine for its orders, and marks the sessions that they concern as due. */
void orders_decide(struct cluster *cluster);

/* Lets one member speak for each communicator of a job that is alone, and all for the rest. */
void orders_review_reporters(struct cluster *cluster);

/* Sends one message to each session that is due, and returns how many. */
size_t orders_send(struct cluster *cluster);

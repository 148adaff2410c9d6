/* Turns the engine's speeds into rates, and sends each agent all that is in force on its host. */
#pragma once

#include "scheduler/cluster.h"

/* Asks the engine for its orders, and marks the sessions that they concern as due. */
void dispatch_decide(struct cluster *cluster);

/* Lets one member speak for each communicator of a job that is alone, and all for the rest. */
void dispatch_review_voices(struct cluster *cluster);

/* Sends one message to each session that is due, and returns how many. */
size_t dispatch_send(struct cluster *cluster);

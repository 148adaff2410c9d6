/* Joins "I send to rank 5" with "rank 5 is here" to give flows between hosts of the fabric. */
#pragma once

#include "scheduler/core/cluster.h"

enum flows_measure {
    FLOWS_OF_PAYLOAD,
    FLOWS_ON_THE_WIRE,
};

/*
 * Puts the flows of a stream's kind of collective in the cluster's scratch, and returns how many
 * there are. Sends whose either end is out of sight are left out. Where the fabric is being made
 * up, gives each host the NICs that it turns out to have.
 */
size_t flows_gather(struct cluster *cluster, const struct stream *stream, enum collective_kind kind,
                    enum flows_measure measure);

/* The same for one member. */
size_t flows_of_member(struct cluster *cluster, const struct cluster_member *member,
                       enum collective_kind kind, enum flows_measure measure);

/* Fails, saying what to mend, where a send cannot be paced or the link that it leaves by is
 * unknown. */
bool flows_check(const struct cluster *cluster, const struct stream *stream,
                 enum collective_kind kind, struct error *error);

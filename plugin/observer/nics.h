/*
 * The NICs that NCCL has chosen in this process. The transport names them, and the agent finds them
 * in the page. A set of NICs has a bit for each of the page's, and is empty where they are unknown.
 * Any thread may call.
 */
#pragma once

#include "plugin/steering/steered.h"

/* The set of the NIC of that name, which is empty until it has been added. */
uint64_t nics_find(const char *name);

/* Adds the NIC to the page unless one of its name is there. Returns the set of it alone. */
uint64_t nics_add(const struct page_nic *nic);

struct sender_place {
    uint64_t nics;
    struct steered *steered; /* or NULL */
};

/* Ends what steered_begin_connect() began. NCCL has connected `sender`, unless that is NULL. */
void nics_end_connect(const void *sender, uint64_t nics);

/* NCCL has listened on these. */
void nics_note_listener(uint64_t nics);

struct sender_place nics_of_sender(const void *sender);

/* The NICs that all senders so far have in common, as is usual; none if they differ or are steered.
 */
uint64_t nics_of_all_senders(void);

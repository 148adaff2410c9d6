/*
 * The NICs that NCCL has chosen in this process. The transport names them, and the agent finds them
 * in the page. A set of NICs has a bit for each of the page's, and is empty where they are unknown.
 * Any thread may call.
 */
#pragma once

#include "common/gate/page.h"

/* The set of the NIC of that name, which is empty until it has been added. */
uint64_t nics_find(const char *name);

/* Adds the NIC to the page unless one of its name is there. Returns the set of it alone. */
uint64_t nics_add(const struct page_nic *nic);

/* NCCL has connected `sender` through these NICs. */
void nics_note_sender(const void *sender, uint64_t nics);

/* NCCL has listened on these. */
void nics_note_listener(uint64_t nics);

uint64_t nics_of_sender(const void *sender);

/* The NICs that all senders so far have in common, as is usual; none if the senders differ. */
uint64_t nics_of_all_senders(void);

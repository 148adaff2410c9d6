/*
 * The NICs that the agent lists for its host, and which of them a job means. A job has the
 * transport's name for a NIC, which in a container, or over sockets, is often not the agent's.
 */
#pragma once

#include "agent/nic/list.h"
#include "common/gate/page.h"

struct host_nic {
    struct nic nic;
    struct nic_name name; /* as in a fabric, which leaves out port 1 */
    struct nic_name interface;
    struct nic_name pci_address;
};

/* A zeroed one lists none. */
struct host_nics {
    bool is_given; /* by the operator, as the host's links in order */
    uint64_t fastest_bps;
    size_t count;
    struct host_nic items[MESSAGE_MAX_NICS];
};

/* Reads sysfs. */
void host_nics_describe(struct host_nics *nics, const struct nic_list *list, bool is_given,
                        const char *root);

/* The agent's name for a job's NIC, or the job's own where it lists no such NIC. */
void host_nics_name(const struct host_nics *nics, const struct page_nic *nic,
                    char name[NAME_BYTES]);

/* The same for one that the process may be writing to. */
void host_nics_name_of_page(const struct host_nics *nics, const struct page *page, uint32_t index,
                            char name[NAME_BYTES]);

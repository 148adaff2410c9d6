/* What /proc says of a process. One that has gone has nothing. */
#pragma once

#include "common/gate/page.h"

#include <netinet/in.h>
#include <sys/types.h>

struct usage {
    unsigned descriptors;
    unsigned pages;       /* mappings of a struct page */
    int64_t memory_bytes; /* private, and written to */
};

struct usage proc_usage(pid_t pid);

/* Whether its network namespace has a TCP connection to that address. */
bool proc_is_connected(pid_t pid, struct in_addr address, unsigned port);

/* Whether the last line of its standard error that holds `topic` goes on with `ending`. */
bool proc_last_logged(pid_t pid, const char *topic, const char *ending);

/* Maps the page that a rank has made, or returns NULL. Release it with page_unmap(). */
struct page *proc_map_page(pid_t pid);

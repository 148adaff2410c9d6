/*
 * Finds the tables through which NCCL calls a transport that we do not wrap.
 *
 * NCCL's own IB and Socket transports are net plugins that it does not export. Their tables are
 * variables of the library, laid out as the newest public interface that the release knows. No
 * symbol is needed to find them: each is a pointer to its name, followed by pointers to code.
 *
 * A site's plugin exports its tables. NCCL calls through one of those or, if it is of an older
 * version, through a copy in its own variables.
 */
#pragma once

#include "plugin/nccl/net.h"

/* What all versions from v10 begin with. Only the arguments of `listen` and `connect` differ. */
union net_table {
    struct nccl_net_v10 v10;
    struct nccl_net_v12 newer;
};

struct found_table {
    union net_table *table;
    bool is_relro; /* as in object.h; otherwise it is a variable */
    bool is_v10;
    bool is_nccl_socket;
};

/*
 * Calls `take` for each table, which may be one that it has had before. `logger` is NCCL's, and
 * leads to its library. NCCL's variables are not touched unless nccl_tables_are_known().
 */
void tables_find(nccl_logger *logger, void (*take)(const struct found_table *found));

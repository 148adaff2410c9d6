/* Who a peer is. The scheduler learns it from its keys or the kernel, never from a message. */
#pragma once

#include "common/base/name.h"

#include <sys/types.h>

enum key_role {
    ROLE_ANYONE, /* there are no keys, and the peer is trusted with everything */
    ROLE_SCHEDULER,
    ROLE_AGENT,
    ROLE_TENANT,
    ROLE_OPERATOR,
    KEY_ROLES,
};

struct identity {
    enum key_role role;
    char name[NAME_BYTES]; /* a tenant; an agent's host, or "" for any; an operator's, or "" */
};

/* The tenant that is named by this number. */
struct identity identity_of_user(uid_t uid);

/* Such as "tenant" or "agent". */
const char *key_role_name(enum key_role role);

struct identity_label {
    char text[NAME_BYTES + 16];
};

/* Such as "agent" or "tenant-1000": how the log and the files of a key name its holder. */
struct identity_label identity_label(const struct identity *identity);

bool identity_equals(const struct identity *a, const struct identity *b);

#include "common/rpc/identity.h"

#include <stdio.h>
#include <string.h>

const char *key_role_name(enum key_role role)
{
    static const char *const names[KEY_ROLES] = {"anyone", "scheduler", "agent", "tenant",
                                                 "operator"};

    return names[role];
}

struct identity identity_of_user(uid_t uid)
{
    struct identity tenant = {.role = ROLE_TENANT};

    snprintf(tenant.name, sizeof tenant.name, "%u", (unsigned)uid);
    return tenant;
}

struct identity_label identity_label(const struct identity *identity)
{
    struct identity_label label;

    snprintf(label.text, sizeof label.text, "%s%s%s", key_role_name(identity->role),
             identity->name[0] ? "-" : "", identity->name);
    return label;
}

bool identity_equals(const struct identity *a, const struct identity *b)
{
    return a->role == b->role && strcmp(a->name, b->name) == 0;
}

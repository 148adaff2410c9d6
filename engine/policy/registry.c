#include "common/base/array.h"
#include "engine/baselines/baselines.h"
#include "engine/policy/policy.h"
#include "engine/policy/tactus.h"

#include <stdio.h>
#include <string.h>

static const struct policy policy_fair = {
    .name = "fair",
    .summary = "no orders: the network shares links max-min among flows",
};

static const struct policy *const policies[] = {
    &policy_fair, &policy_fifo,  &policy_varys,   &policy_aalo,   &policy_sincronia,
    &policy_crux, &policy_mltcp, &policy_cassini, &policy_tactus,
};

const struct policy *policy_at(size_t index)
{
    return index < COUNT_OF(policies) ? policies[index] : NULL;
}

const struct policy *policy_find(const char *name, struct error *error)
{
    char names[sizeof error->text / 2] = "";

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        const size_t length = strlen(names);

        if (strcmp(policies[i]->name, name) == 0)
            return policies[i];
        snprintf(names + length, sizeof names - length, "%s%s", i > 0 ? ", " : "",
                 policies[i]->name);
    }
    error_format(error, "unknown policy \"%.64s\"; choose from %s", name, names);
    return NULL;
}

#include "cli/tenant_name.h"

#include "agent/tenant.h"
#include "common/base/units.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

bool tenant_name_parse(const char *word, char tenant[NAME_BYTES], struct error *error)
{
    const size_t prefix_length = strlen(TENANT_NAMESPACE_PREFIX);

    if (strncmp(word, TENANT_NAMESPACE_PREFIX, prefix_length) == 0 && word[prefix_length] &&
        name_is_valid(word)) {
        name_copy(tenant, word);
        return true;
    }

    const struct passwd *user = getpwnam(word);
    uint64_t uid = user ? user->pw_uid : 0;

    if (!user && !units_parse_count(word, 0, UINT32_MAX, &uid, error))
        return error_set(error,
                         "unknown user \"%s\"; give a name, a number or " TENANT_NAMESPACE_PREFIX
                         "NAMESPACE",
                         word);
    snprintf(tenant, NAME_BYTES, "%u", (unsigned)uid);
    return true;
}

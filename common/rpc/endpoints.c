#include "common/rpc/endpoints.h"

#include "common/rpc/channel.h"

bool endpoints_split(char *text, const char *endpoints[ENDPOINTS_MAX], size_t *count,
                     struct error *error)
{
    for (*count = 0; text; ++*count) {
        if (*count == ENDPOINTS_MAX)
            return error_set(error, "at most %d schedulers can be listed", ENDPOINTS_MAX);
        endpoints[*count] = strsep(&text, ",");
        if (!channel_check_endpoint(endpoints[*count], error))
            return false;
    }
    return true;
}

bool endpoints_check(const char *text, struct error *error)
{
    const char *each[ENDPOINTS_MAX];
    size_t count;
    char *copy = strdup(text);
    const bool are_sound =
        copy ? endpoints_split(copy, each, &count, error) : error_no_memory(error);

    free(copy);
    return are_sound;
}

#include "plugin/transport/host/selector.h"

#include <stdlib.h>
#include <string.h>

static bool skip(const char **text, char mark)
{
    if (**text != mark)
        return false;
    ++*text;
    return true;
}

/* NCCL drops later entries. */
#define MAX_ENTRIES 32

static bool port_matches(const char *entry, int port, int empty_port)
{
    const char *colon = entry + strcspn(entry, ",:");

    if (*colon != ':' || port == SELECTOR_ANY_PORT)
        return true;

    const long listed = strcspn(colon + 1, ",:") > 0 ? strtol(colon + 1, NULL, 10) : empty_port;

    return listed == SELECTOR_ANY_PORT || listed == port;
}

bool selector_admits_as(const char *list, const char *name, int port, int empty_port)
{
    if (!list)
        return true;

    const bool excludes = skip(&list, '^');
    const bool whole_names = skip(&list, '=');
    size_t count = 0;

    for (; *list && count < MAX_ENTRIES; skip(&list, ',')) {
        const size_t length = strcspn(list, ",:");

        if (length > 0 && strncmp(list, name, length) == 0 &&
            (!whole_names || name[length] == '\0') && port_matches(list, port, empty_port))
            return !excludes;
        count += length > 0;
        list += strcspn(list, ",");
    }
    return (count == 0) != excludes;
}

bool selector_admits(const char *list, const char *name, int port)
{
    return selector_admits_as(list, name, port, SELECTOR_ANY_PORT);
}

#include "engine/aim.h"

#include <string.h>

bool engine_aim_from_name(const char *name, enum engine_aim *aim, struct error *error)
{
    if (strcmp(name, "slowdown") == 0)
        *aim = ENGINE_AIM_SLOWDOWN;
    else if (strcmp(name, "throughput") == 0)
        *aim = ENGINE_AIM_THROUGHPUT;
    else
        return error_set(error, "unknown aim \"%s\"; use throughput or slowdown", name);
    return true;
}

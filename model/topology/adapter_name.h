/*
 * What an InfiniBand adapter's description says. A host writes "NAME mlx5_0" or "NAME HCA-1" there
 * at boot, and until then the factory's text stands. A node name map puts any text in its place.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/name.h"
#include "common/input/notes.h"

#include <stdint.h>

struct adapter_name {
    char host[NAME_BYTES];   /* "" if it names none */
    char device[NAME_BYTES]; /* such as "mlx5_0" or "HCA-1", of which a host has only one; or "" */
    bool is_label;           /* the device is such as "HCA-1", which is not what Linux calls it */
};

struct adapter_name adapter_name_parse(const char *description);

/*
 * The hosts that the ports of a subnet claim to be in. Machines that were installed from one image
 * all claim one name, which then says nothing. A zeroed set is empty.
 */
struct adapter_claims {
    struct map hosts; /* by name */
    struct map ports; /* by description, or by host where that names no device, and port */
};

/* Call it once for each port. False when memory runs out. */
bool adapter_claims_add(struct adapter_claims *claims, const char *description, uint32_t port);

/* Whether the description names a host, and the ports that claim that name can all be in one. */
bool adapter_claims_uphold(const struct adapter_claims *claims, const char *description);

void adapter_claims_note(const struct adapter_claims *claims, const char *path,
                         struct notes *notes);
void adapter_claims_clear(struct adapter_claims *claims);

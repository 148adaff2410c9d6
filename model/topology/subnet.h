/*
 * An InfiniBand subnet as discovery sees it, in devices and cables, and its conversion to a fabric:
 * adapters are gathered into hosts by their descriptions (docs/fabrics.md).
 */
#pragma once

#include "model/topology/reading.h"

/* One end of a cable. */
struct subnet_port {
    uint64_t guid;
    uint32_t number;
    bool is_switch;
    const char *description; /* of the device; may be "" */
};

/* A zeroed subnet is empty. */
struct subnet {
    struct map devices; /* by GUID */
    struct map cables;  /* by the GUID and number of the lower port */
};

/* The payload rate of a link whose speed starts `name`, such as "NDR"; 0 if none does. */
double subnet_speed_bps(unsigned long lanes, const char *name);

/* Fails if a count is beyond what InfiniBand can address. */
bool subnet_check_size(size_t devices, size_t cables, struct error *error);

/* Adds the port's device, if it is new. */
bool subnet_add_device(struct subnet *subnet, const struct subnet_port *port, struct error *error);

/* A cable may be given from both ends. The capacity is 0 where unknown. */
bool subnet_add_cable(struct subnet *subnet, const struct subnet_port *near,
                      const struct subnet_port *far, double capacity_bps, struct error *error);

bool subnet_build(struct subnet *subnet, struct topology *topology, const char *path,
                  struct error *error);

void subnet_clear(struct subnet *subnet);

/* A switch's name in the fabric: the first, unless that is empty, taken or has a space. */
void subnet_name_switch(const char *description, char name[NAME_BYTES]);
void subnet_name_by_guid(uint64_t guid, bool is_switch, char name[NAME_BYTES]);

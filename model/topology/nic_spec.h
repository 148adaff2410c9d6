/* The value of `nics`: how many NICs a host has and, if the user says, what they are called. */
#pragma once

#include "common/input/node.h"
#include "model/topology/fabric.h"

#define NIC_SPEC_MAX_NICS 64

/* A zeroed one was not given. */
struct nic_spec {
    uint32_t count;
    char names[NIC_SPEC_MAX_NICS][NAME_BYTES]; /* in rail order; all "" if only a count was given */
};

static inline bool nic_spec_has_names(const struct nic_spec *spec)
{
    return spec->names[0][0] != '\0';
}

/* From a count, or from names such as "mlx5_0,mlx5_3:2" or "mlx5_[0-7]". NULL changes nothing. */
bool nic_spec_parse(struct nic_spec *spec, const char *text, struct error *error);
bool nic_spec_read(struct nic_spec *spec, const struct node *node, struct error *error);

/* Adds what `other` says to `spec`. Fails where they disagree. */
bool nic_spec_merge(struct nic_spec *spec, const struct nic_spec *other, struct error *error);

/* Gives the spec's names to the links of each host that has as many. Fails on other names. */
bool nic_spec_name_links(const struct nic_spec *spec, struct fabric *fabric, struct error *error);

#include "model/topology/nic_spec.h"

#include "common/base/units.h"
#include "common/input/hostlist.h"

#include <ctype.h>
#include <string.h>

static bool is_listed(const struct nic_spec *spec, const char *name)
{
    for (uint32_t i = 0; i < spec->count; i++) {
        if (strcmp(spec->names[i], name) == 0)
            return true;
    }
    return false;
}

static bool add_name(void *context, const char *text, struct error *error)
{
    struct nic_spec *spec = context;

    if (spec->count == NIC_SPEC_MAX_NICS)
        return error_set(error, "too many NICs; the limit is %d", NIC_SPEC_MAX_NICS);

    char *name = spec->names[spec->count];

    if (!fabric_parse_nic_name(text, name, error))
        return false;
    if (is_listed(spec, name))
        return error_set(error, "the NIC \"%s\" is listed twice", name);
    spec->count++;
    return true;
}

static bool check_not_empty(const struct nic_spec *spec, struct error *error)
{
    return spec->count > 0 || error_set(error, "give a count of NICs, or their names");
}

bool nic_spec_parse(struct nic_spec *spec, const char *text, struct error *error)
{
    uint64_t count;

    if (!text)
        return true;
    *spec = (struct nic_spec){0};
    if (!isdigit((unsigned char)text[0]) || strchr(text, ','))
        return hostlist_for_each(text, add_name, spec, error) && check_not_empty(spec, error);
    if (!units_parse_count(text, 1, NIC_SPEC_MAX_NICS, &count, error))
        return false;
    spec->count = (uint32_t)count;
    return true;
}

bool nic_spec_read(struct nic_spec *spec, const struct node *node, struct error *error)
{
    if (!node)
        return true;
    if (node->type == NODE_SCALAR)
        return nic_spec_parse(spec, node->text, error) || node_wrap(node, error);
    *spec = (struct nic_spec){0};
    return node_for_each_name(node, add_name, spec, error) &&
           (check_not_empty(spec, error) || node_wrap(node, error));
}

bool nic_spec_merge(struct nic_spec *spec, const struct nic_spec *other, struct error *error)
{
    if (spec->count > 0 && other->count > 0 && spec->count != other->count)
        return error_set(error, "nics is %u here, but was also given as %u; give it once",
                         other->count, spec->count);
    for (uint32_t i = 0; nic_spec_has_names(spec) && nic_spec_has_names(other) && i < spec->count;
         i++) {
        if (strcmp(spec->names[i], other->names[i]) != 0)
            return error_set(error, "NIC %u is %s here, but was also given as %s; give nics once",
                             i, other->names[i], spec->names[i]);
    }
    if (other->count > 0 && !nic_spec_has_names(spec))
        *spec = *other;
    return true;
}

/* A file that names a link knows better than the spec's order where that NIC is cabled. */
static bool name_host_links(const struct nic_spec *spec, struct fabric *fabric, uint32_t host,
                            struct error *error)
{
    uint32_t unused = 0;

    for (uint32_t nic = 0; nic < spec->count; nic++) {
        const char *name = fabric_nic_name(fabric, host, nic);

        if (name && !is_listed(spec, name))
            return error_set(error,
                             "the topology gives %s the NIC %s, which nics does not list; correct "
                             "nics, or leave it out",
                             fabric->nodes[host].name, name);
    }
    for (uint32_t nic = 0; nic < spec->count; nic++) {
        if (fabric_nic_name(fabric, host, nic))
            continue;
        while (fabric_find_nic(fabric, host, spec->names[unused]) != FABRIC_NONE)
            unused++;
        if (!fabric_name_nic(fabric, fabric->nodes[host].links[nic], spec->names[unused], error))
            return false;
    }
    return true;
}

bool nic_spec_name_links(const struct nic_spec *spec, struct fabric *fabric, struct error *error)
{
    for (uint32_t node = 0; nic_spec_has_names(spec) && node < fabric->node_count; node++) {
        if (fabric->nodes[node].is_host && fabric->nodes[node].link_count == spec->count &&
            !name_host_links(spec, fabric, node, error))
            return false;
    }
    return true;
}

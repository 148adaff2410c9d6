/* The names of hosts in a scenario. */
#include "model/topology/host_names.h"
#include "sim/scenario/read_parts.h"

struct host_search {
    const struct fabric *fabric;
    struct number_list *hosts;
};

static bool add_host(void *context, const char *name, struct error *error)
{
    const struct host_search *search = context;
    uint32_t host;

    return fabric_find_host(search->fabric, name, &host, error) &&
           number_list_add(search->hosts, host, error);
}

bool read_hosts(const struct fabric *fabric, const struct node *node, struct number_list *hosts,
                struct error *error)
{
    struct host_search search = {fabric, hosts};

    return node_for_each_name(node, add_host, &search, error) &&
           (hosts->count > 0 || node_fail(node, error, "the list of hosts is empty"));
}

bool read_host(const struct fabric *fabric, const struct node *node, uint32_t *host,
               struct error *error)
{
    const char *name = "";

    return node_text(node, &name, error) &&
           (fabric_find_host(fabric, name, host, error) || node_wrap(node, error));
}

#include "scheduler/scrape/matching.h"

#include "model/topology/host_names.h"
#include "model/topology/subnet.h"

#include <ctype.h>

/* A port of a node of the fabric. */
struct candidate {
    const struct scraped_port *port;
    uint32_t node;
    uint32_t peer; /* that its description names, or FABRIC_NONE */
    uint32_t link; /* FABRIC_NONE until it is matched */
};

struct matching {
    const struct scrape_target *target;
    const struct fabric *fabric;
    bool *is_taken; /* by link */
    struct candidate *candidates;
    size_t count;
    const struct scraped_port *unmatched; /* one that belongs to no node */
    bool has_doubles;
};

/* "leaf1" is a word in "to-leaf1:swp3", but not in "leaf12" or "leaf1-2". */
static bool is_word(const char *description, const char *at, size_t length)
{
    const unsigned char *after = (const unsigned char *)at + length;

    return (at == description || !isalnum((unsigned char)at[-1])) && !isalnum(*after) &&
           !((*after == '-' || *after == '_') && isdigit(after[1]));
}

static bool mentions(const char *description, const char *name)
{
    for (const char *at = description; (at = strcasestr(at, name)); at++) {
        if (is_word(description, at, strlen(name)))
            return true;
    }
    return false;
}

/* "g0.a.example" is in "to g0:eth1" and "g0.a", but not in "g0.b.example". */
static bool mentions_shortened(const char *description, const char *name)
{
    char shorter[NAME_BYTES];

    name_copy(shorter, name);
    for (char *dot; (dot = strrchr(shorter, '.'));) {
        *dot = '\0';
        for (const char *at = description; *shorter && (at = strcasestr(at, shorter)); at++) {
            const char *after = at + strlen(shorter);

            if (is_word(description, at, strlen(shorter)) && host_names_agree(shorter, name) &&
                !(after[0] == '.' && isalnum((unsigned char)after[1])))
                return true;
        }
    }
    return false;
}

/* The only neighbour that is mentioned without its domain. */
static uint32_t find_shortened_peer(const struct fabric *fabric, const struct fabric_node *own,
                                    const char *description)
{
    uint32_t found = FABRIC_NONE;

    for (size_t i = 0; *description && i < own->link_count; i++) {
        const uint32_t peer = fabric->links[own->links[i]].to;

        if (peer == found || !mentions_shortened(description, fabric->nodes[peer].name))
            continue;
        if (found != FABRIC_NONE)
            return FABRIC_NONE;
        found = peer;
    }
    return found;
}

/* The neighbour whose name holds every other that is mentioned; else there is no telling. */
static uint32_t find_peer(const struct fabric *fabric, uint32_t node, const char *description)
{
    const struct fabric_node *own = &fabric->nodes[node];
    uint32_t found = FABRIC_NONE;

    for (size_t i = 0; *description && i < own->link_count; i++) {
        const uint32_t peer = fabric->links[own->links[i]].to;
        const char *name = fabric->nodes[peer].name;

        if (!mentions(description, name))
            continue;
        if (found == FABRIC_NONE || strstr(name, fabric->nodes[found].name))
            found = peer;
        else if (!strstr(fabric->nodes[found].name, name))
            return FABRIC_NONE;
    }
    return found != FABRIC_NONE ? found : find_shortened_peer(fabric, own, description);
}

/* An InfiniBand device whose description is no use as a name is known by its GUID. */
static uint32_t find_by_guid(const struct fabric *fabric, const char *guid)
{
    char name[NAME_BYTES];
    uint32_t node = FABRIC_NONE;

    for (int is_switch = 0; is_switch < 2 && *guid && node == FABRIC_NONE; is_switch++) {
        subnet_name_by_guid(strtoull(guid, NULL, 16), is_switch, name);
        node = fabric_find(fabric, name);
    }
    return node;
}

static bool find_described(const struct fabric *fabric, const char *description, uint32_t *node,
                           struct error *error)
{
    char name[NAME_BYTES];

    subnet_name_switch(description, name);
    return fabric_find_node(fabric, name, node, error);
}

static uint32_t find_owner(const struct matching *matching, const struct scraped_port *port)
{
    uint32_t node = find_by_guid(matching->fabric, port->guid);
    struct error ignored;

    if (node != FABRIC_NONE || port->node[0] == '\0')
        return node != FABRIC_NONE ? node : matching->target->node;
    return find_described(matching->fabric, port->node, &node, &ignored) ? node : FABRIC_NONE;
}

static uint32_t find_listed(const struct scrape_target *target, const struct scraped_port *port)
{
    for (size_t i = 0; i < target->port_count; i++) {
        if (strcmp(target->ports[i].name, port->name) == 0 ||
            strcmp(target->ports[i].name, port->index) == 0)
            return target->ports[i].link;
    }
    return FABRIC_NONE;
}

static void consider(struct matching *matching, const struct scraped_port *port)
{
    const struct scrape_target *target = matching->target;
    const uint32_t node = find_owner(matching, port);
    struct candidate candidate = {port, node, FABRIC_NONE, FABRIC_NONE};

    matching->has_doubles |= port->is_doubled;
    if (node == FABRIC_NONE && (!matching->unmatched || port->node[0]))
        matching->unmatched = port;
    if (node == FABRIC_NONE || port->is_doubled)
        return;

    const uint32_t link = node == target->node ? find_listed(target, port) : FABRIC_NONE;

    if (link == FABRIC_NONE) {
        candidate.peer = find_by_guid(matching->fabric, port->peer_guid);
        if (candidate.peer == FABRIC_NONE)
            candidate.peer = find_peer(matching->fabric, node, port->description);
    } else if (!matching->is_taken[link]) {
        candidate.link = link;
        matching->is_taken[link] = true;
    }
    matching->candidates[matching->count++] = candidate;
}

/* Cables to one host are in the order of its adapters, which descriptions name. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;
    const int by_description = strverscmp(first->port->description, second->port->description);

    if (first->node != second->node)
        return first->node < second->node ? -1 : 1;
    if (first->peer != second->peer)
        return first->peer < second->peer ? -1 : 1;
    return by_description != 0 ? by_description : strverscmp(first->port->name, second->port->name);
}

/* These ports all name one neighbour. Unless there is one for each cable, none is matched. */
static void pair_in_order(struct matching *matching, struct candidate *ports, size_t count)
{
    const struct fabric *fabric = matching->fabric;
    const struct fabric_node *node = &fabric->nodes[ports->node];
    size_t cable_count = 0;

    for (size_t i = 0; i < node->link_count; i++) {
        const uint32_t link = node->links[i];

        if (fabric->links[link].to != ports->peer || matching->is_taken[link])
            continue;
        if (cable_count < count)
            ports[cable_count].link = link;
        cable_count++;
    }
    for (size_t i = 0; i < count; i++) {
        if (cable_count == count)
            matching->is_taken[ports[i].link] = true;
        else
            ports[i].link = FABRIC_NONE;
    }
}

static void pair_all(struct matching *matching)
{
    struct candidate *all = matching->candidates;

    qsort(all, matching->count, sizeof *all, compare_candidates);
    for (size_t first = 0, end = 0; first < matching->count; first = end) {
        while (end < matching->count && all[end].node == all[first].node &&
               all[end].peer == all[first].peer)
            end++;
        if (all[first].peer != FABRIC_NONE)
            pair_in_order(matching, &all[first], end - first);
    }
}

/* Spare ports are no fault, since every switch has some. A link that no port was found for is. */
static void remark_on_links(const struct matching *matching, struct error *remark)
{
    const struct fabric *fabric = matching->fabric;
    uint32_t example = FABRIC_NONE;
    size_t link_count = 0;
    size_t missing_count = 0;

    for (size_t i = 0; i < matching->count; i++) {
        const struct fabric_node *node = &fabric->nodes[matching->candidates[i].node];

        if (i > 0 && matching->candidates[i].node == matching->candidates[i - 1].node)
            continue;
        link_count += node->link_count;
        for (size_t k = 0; k < node->link_count; k++) {
            if (!matching->is_taken[node->links[k]] && missing_count++ == 0)
                example = node->links[k];
        }
    }
    if (missing_count > 0)
        error_format(remark,
                     "no port was found for %zu of %zu links, such as %s; name the far end in "
                     "each port's description, or list the port under `ports`",
                     missing_count, link_count, fabric_link_name(fabric, example).text);
}

static void remark_on(const struct matching *matching, struct error *remark)
{
    const struct scraped_port *unmatched = matching->unmatched;
    uint32_t node;

    remark->text[0] = '\0';
    if (matching->has_doubles)
        error_format(remark, "it gives some ports' series twice; scrape each switch by itself");
    else if (unmatched && unmatched->node[0])
        find_described(matching->fabric, unmatched->node, &node, remark);
    else if (unmatched && matching->count == 0)
        error_format(remark, "it does not say whose ports it shows; give the target a `node`");
    else if (matching->count == 0)
        error_format(remark, "it shows no port of node_exporter, snmp_exporter or "
                             "infiniband_exporter");
    else
        remark_on_links(matching, remark);
}

size_t matching_find(const struct scrape_parser *parser, const struct scrape_target *target,
                     const struct fabric *fabric, struct match *matches, struct error *remark)
{
    struct matching matching = {
        .target = target,
        .fabric = fabric,
        .is_taken = array_create(fabric->link_count, sizeof(bool)),
        .candidates = array_create(map_count(&parser->ports), sizeof(struct candidate)),
    };
    const struct scraped_port *port;
    size_t count = 0;

    (void)error_no_memory(remark);
    if (matching.is_taken && matching.candidates) {
        MAP_FOR_EACH(port, &parser->ports)
            consider(&matching, port);
        pair_all(&matching);
        remark_on(&matching, remark);
    }
    for (size_t i = 0; i < matching.count; i++) {
        if (matching.candidates[i].link != FABRIC_NONE)
            matches[count++] =
                (struct match){matching.candidates[i].port, matching.candidates[i].link};
    }
    free(matching.is_taken);
    free(matching.candidates);
    return count;
}

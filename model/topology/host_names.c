#include "model/topology/host_names.h"

#include "common/base/array.h"

#include <stdlib.h>
#include <string.h>

/* Enough to show what sets them apart. */
#define MAX_CANDIDATES 3

struct search {
    const struct fabric *fabric;
    bool wants_host;
    uint32_t candidates[MAX_CANDIDATES + 1]; /* the last only shows that there are more */
    size_t count;
};

/* No domain ends in a number, which an IP address with dots does. */
static bool has_domain(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && (dot[1] == '\0' || dot[1 + strspn(dot + 1, "0123456789")] != '\0');
}

static bool is_longer_form(const char *longer, const char *name)
{
    const size_t length = strlen(name);

    return strncmp(longer, name, length) == 0 && longer[length] == '.' && has_domain(longer);
}

bool host_names_agree(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || is_longer_form(a, b) || is_longer_form(b, a);
}

static bool is_full(const struct search *search)
{
    return search->count == COUNT_OF(search->candidates);
}

static void consider(struct search *search, uint32_t node)
{
    if (node != FABRIC_NONE && !is_full(search) &&
        (search->fabric->nodes[node].is_host || !search->wants_host))
        search->candidates[search->count++] = node;
}

static void find_shorter_forms(struct search *search, const char *name)
{
    char shorter[NAME_BYTES];

    if (!has_domain(name))
        return;
    snprintf(shorter, sizeof shorter, "%.*s", NAME_BYTES - 1, name);
    for (char *dot; (dot = strrchr(shorter, '.'));) {
        *dot = '\0';
        consider(search, fabric_find(search->fabric, shorter));
    }
}

/* The first place in the index whose name does not sort before `start`. */
static size_t find_place(const struct fabric *fabric, const char *start)
{
    size_t low = 0;

    for (size_t high = fabric->qualified_count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (strcmp(fabric->nodes[fabric->qualified[middle]].name, start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void find_longer_forms(struct search *search, const char *name)
{
    const struct fabric *fabric = search->fabric;
    char start[NAME_BYTES + 1];

    snprintf(start, sizeof start, "%.*s.", NAME_BYTES - 1, name);
    for (size_t i = find_place(fabric, start);
         i < fabric->qualified_count && !is_full(search) &&
         is_longer_form(fabric->nodes[fabric->qualified[i]].name, name);
         i++)
        consider(search, fabric->qualified[i]);
    for (size_t node = fabric->indexed_count; node < fabric->node_count; node++) {
        if (is_longer_form(fabric->nodes[node].name, name))
            consider(search, (uint32_t)node);
    }
}

static struct search find_forms(const struct fabric *fabric, const char *name, bool wants_host)
{
    struct search search = {fabric, wants_host, {fabric_find(fabric, name)}, 1};

    if (search.candidates[0] == FABRIC_NONE) {
        search.count = 0;
        find_shorter_forms(&search, name);
        find_longer_forms(&search, name);
    }
    return search;
}

/* For a search that has found something. */
static bool take_only(const struct search *search, const char *name, uint32_t *node,
                      struct error *error)
{
    char list[MAX_CANDIDATES * (NAME_BYTES + sizeof " or ")] = "";
    char *end = list;

    *node = search->count == 1 ? search->candidates[0] : FABRIC_NONE;
    if (search->count == 1)
        return true;
    for (size_t i = 0; i < search->count && i < MAX_CANDIDATES; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " or " : ""),
                     search->fabric->nodes[search->candidates[i]].name);
    return error_set(error, "\"%s\" could be %s%s; give the name that the fabric has", name, list,
                     is_full(search) ? " or others" : "");
}

bool fabric_find_node(const struct fabric *fabric, const char *name, uint32_t *node,
                      struct error *error)
{
    const struct search search = find_forms(fabric, name, false);

    *node = FABRIC_NONE;
    if (search.count == 0)
        return error_set(error, "the fabric has no switch or host \"%s\"; use its name there",
                         name);
    return take_only(&search, name, node, error);
}

bool fabric_find_host(const struct fabric *fabric, const char *name, uint32_t *host,
                      struct error *error)
{
    const struct search search = find_forms(fabric, name, true);
    const struct fabric_node *first = fabric->nodes;
    size_t end = fabric->node_count;

    *host = FABRIC_NONE;
    if (search.count > 0)
        return take_only(&search, name, host, error) &&
               (fabric->nodes[*host].is_host ||
                error_set(error, "\"%s\" is a switch, not a host", name));
    if (fabric->host_count == 0)
        return error_set(error, "unknown host \"%s\"; this fabric has none", name);
    while (!first->is_host)
        first++;
    while (!fabric->nodes[end - 1].is_host)
        end--;
    return error_set(error, "unknown host \"%s\"; this fabric has %s to %s", name, first->name,
                     fabric->nodes[end - 1].name);
}

/* Tries the ends that `colon` parts. */
static bool match_ends(const struct fabric *fabric, const char *name, const char *colon,
                       uint32_t *link, struct error *error)
{
    const char *ordinal = strchrnul(colon, '#');
    const char *const starts[] = {name, colon + 1};
    const size_t lengths[] = {(size_t)(colon - name), (size_t)(ordinal - colon - 1)};
    struct fabric_link_name own;
    uint32_t ends[2];

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        snprintf(own.text, sizeof own.text, "%.*s", (int)lengths[i], starts[i]);

        const struct search search = find_forms(fabric, own.text, false);

        if (search.count == 0)
            return true;
        if (!take_only(&search, own.text, &ends[i], error))
            return false;
    }
    snprintf(own.text, sizeof own.text, "%s:%s%.12s", fabric->nodes[ends[0]].name,
             fabric->nodes[ends[1]].name, ordinal);
    *link = fabric_find_link(fabric, own.text);
    return true;
}

bool fabric_match_link(const struct fabric *fabric, const char *name, uint32_t *link,
                       struct error *error)
{
    *link = fabric_find_link(fabric, name);
    /* Names may hold colons of their own, so try each. */
    for (const char *colon = name; *link == FABRIC_NONE && (colon = strchr(colon, ':')); colon++) {
        if (!match_ends(fabric, name, colon, link, error))
            return false;
    }
    return true;
}

static int compare_names(const void *a, const void *b, void *nodes)
{
    const struct fabric_node *all = nodes;

    return strcmp(all[*(const uint32_t *)a].name, all[*(const uint32_t *)b].name);
}

static void note_namesakes(const struct fabric *fabric, const char *path, struct notes *notes)
{
    for (size_t i = 0; i < fabric->qualified_count; i++) {
        const struct fabric_node *node = &fabric->nodes[fabric->qualified[i]];
        struct search search = {.fabric = fabric, .wants_host = true};

        if (node->is_host)
            find_shorter_forms(&search, node->name);
        if (search.count > 0) {
            notes_add(notes,
                      "%s has both %s and %s: assumed that such names are different hosts; if "
                      "not, write them alike",
                      path, fabric->nodes[search.candidates[0]].name, node->name);
            return;
        }
    }
}

bool host_names_index(struct fabric *fabric, const char *path, struct notes *notes)
{
    uint32_t *qualified = array_create(fabric->node_count, sizeof *qualified);
    size_t count = 0;

    if (!qualified)
        return false;
    for (uint32_t node = 0; node < fabric->node_count; node++) {
        if (has_domain(fabric->nodes[node].name))
            qualified[count++] = node;
    }
    qsort_r(qualified, count, sizeof *qualified, compare_names, fabric->nodes);
    free(fabric->qualified);
    fabric->qualified = qualified;
    fabric->qualified_count = count;
    fabric->indexed_count = fabric->node_count;
    note_namesakes(fabric, path, notes);
    return true;
}

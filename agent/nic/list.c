#include "agent/nic/list.h"

#include "agent/nic/reading.h"
#include "common/base/units.h"

static bool contains(const struct nic_list *list, const struct nic *nic)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->nics[i].device, nic->device) == 0 && list->nics[i].port == nic->port)
            return true;
    }
    return false;
}

static bool parse_nic(struct nic *nic, char *text, const char *root, struct error *error)
{
    const char *device = strsep(&text, ":");
    uint64_t port = 1;

    if (device[0] == '\0' || strlen(device) >= sizeof nic->device || strchr(device, '/'))
        return error_set(error, "\"%.70s\" cannot be a NIC; write such as mlx5_0, mlx5_0:2 or eth0",
                         device);
    if (text && !units_parse_count(text, 1, UINT8_MAX, &port, error))
        return error_wrap(error, "the port of %s: ", device);
    *nic = nic_make(device, (uint8_t)port);
    if (!text && !sysfs_resolve(root, "%s", nic_folder(nic).text).text[0])
        nic->port = 0;
    return true;
}

bool nic_list_parse(struct nic_list *list, const char *text, const char *root, struct error *error)
{
    char *copy = strdup(text);
    bool is_sound = copy || error_no_memory(error);

    list->count = 0;
    for (char *rest = copy; is_sound && rest;) {
        struct nic nic = {0};

        if (list->count == COUNT_OF(list->nics))
            is_sound = error_set(error, "at most %d NICs can be listed", MESSAGE_MAX_NICS);
        is_sound = is_sound && parse_nic(&nic, strsep(&rest, ","), root, error);
        if (is_sound && strcmp(nic.device, NIC_SKIPPED) != 0 && contains(list, &nic))
            is_sound = error_set(error, "%s is listed twice", nic_name(&nic).text);
        if (is_sound)
            list->nics[list->count++] = nic;
    }
    free(copy);
    return is_sound;
}

static bool is_virtual(const struct nic *nic, const char *root)
{
    return strstr(sysfs_resolve(root, "%s", nic_folder(nic).text).text, "/devices/virtual/");
}

static bool is_in_use(const struct nic *nic, const char *root)
{
    struct port_reading reading = {0};

    if (nic->port == 0 && is_virtual(nic, root))
        return false;
    nic_read(nic, root, &reading);
    return reading.state == LINK_UP && (nic->port > 0 || reading.speed_bps > 0);
}

static int compare_nics(const void *a, const void *b)
{
    const struct nic *first = a;
    const struct nic *second = b;

    if ((first->port == 0) != (second->port == 0))
        return first->port == 0 ? 1 : -1;
    return strverscmp(nic_name(first).text, nic_name(second).text);
}

struct search {
    struct nic_list *list;
    const char *root;
    bool takes_all;
};

static void add_if_wanted(const struct nic *nic, void *context)
{
    const struct search *search = context;
    struct nic_list *list = search->list;

    if (list->count < COUNT_OF(list->nics) && !contains(list, nic) &&
        (search->takes_all || is_in_use(nic, search->root)))
        list->nics[list->count++] = *nic;
}

/* Returns how many it has added. */
static size_t add_found(struct nic_list *list, const char *root, bool is_rdma, bool takes_all)
{
    const size_t count_before = list->count;

    nic_visit_all(root, is_rdma, add_if_wanted, &(struct search){list, root, takes_all});
    qsort(list->nics, list->count, sizeof *list->nics, compare_nics);
    return list->count - count_before;
}

void nic_list_all(struct nic_list *list, const char *root)
{
    add_found(list, root, true, true);
    add_found(list, root, false, true);
}

bool nic_list_discover(struct nic_list *list, const char *root)
{
    if (add_found(list, root, true, false) == 0)
        return (list->count == 0 || list->nics[0].port == 0) &&
               add_found(list, root, false, false) > 0;
    /* At boot, the management interface is often up before the RDMA ports are. */
    while (list->nics[list->count - 1].port == 0)
        list->count--;
    return true;
}

uint64_t nic_list_fastest_bps(const struct nic_list *list, const char *root)
{
    double fastest_bps = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct port_reading reading = {0};

        nic_read(&list->nics[i], root, &reading);
        fastest_bps = fmax(fastest_bps, reading.speed_bps);
    }
    return (uint64_t)fastest_bps;
}

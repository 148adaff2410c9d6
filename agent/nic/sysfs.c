#include "agent/nic/sysfs.h"

#include "common/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PORTS 255
#define MAX_ALTERNATIVES 3

/* Places in struct nic_files. Those before are the counters' alternatives. */
enum {
    STATE_FILE = PORT_COUNTERS * MAX_ALTERNATIVES,
    SPEED_FILE
};

_Static_assert(SPEED_FILE < NIC_FILES, "each file has a place");

struct counter_file {
    const char *path;
    uint64_t unit; /* InfiniBand counts data in words of four bytes */
};

/* For each counter, the first of its files that gives a figure. */
typedef struct counter_file counter_files[PORT_COUNTERS][MAX_ALTERNATIVES];

/*
 * Old drivers keep 64 bits in counters_ext. The names in hw_counters are mlx5's, EFA's and irdma's.
 */
static const counter_files rdma_files = {
    [PORT_SENT_BYTES] = {{"counters/port_xmit_data", 4},
                         {"counters_ext/port_xmit_data_64", 4},
                         {"hw_counters/tx_bytes", 1}},
    [PORT_RECEIVED_BYTES] = {{"counters/port_rcv_data", 4},
                             {"counters_ext/port_rcv_data_64", 4},
                             {"hw_counters/rx_bytes", 1}},
    [PORT_WAITS] = {{"counters/port_xmit_wait", 1}},
    [PORT_CNPS] = {{"hw_counters/rp_cnp_handled", 1}, {"hw_counters/cnpHandled", 1}},
    [PORT_MARKS] = {{"hw_counters/np_ecn_marked_roce_packets", 1}, {"hw_counters/RxECNMrkd", 1}},
};

static const counter_files interface_files = {
    [PORT_SENT_BYTES] = {{"statistics/tx_bytes", 1}},
    [PORT_RECEIVED_BYTES] = {{"statistics/rx_bytes", 1}},
};

struct line {
    char text[64];
};

/* One reading of one NIC. */
struct visit {
    const struct nic *nic;
    const char *root;
    struct nic_files *files;
    bool seeks_absent;
};

static void locate(char path[PATH_MAX], const struct nic *nic, const char *root)
{
    if (nic->port > 0)
        snprintf(path, PATH_MAX, "%s/class/infiniband/%s/ports/%u", root, nic->device, nic->port);
    else
        snprintf(path, PATH_MAX, "%s/class/net/%s", root, nic->device);
}

static void close_kept(struct kept_file *file)
{
    if (file->state == KEPT_OPEN)
        close(file->fd);
    file->state = KEPT_CLOSED;
}

/* Fails on a file that has been removed, as reloading a driver does, or replaced. */
static bool read_kept(const struct kept_file *file, struct line *line)
{
    struct stat status;

    if (file->state != KEPT_OPEN || fstat(file->fd, &status) != 0 || status.st_nlink == 0 ||
        pread(file->fd, line->text, sizeof line->text - 1, 0) < 0)
        return false;
    line->text[strcspn(line->text, "\r\n")] = '\0';
    return true;
}

/* Empty where the file cannot be read. */
static struct line read_line(const struct visit *visit, size_t place, const char *name)
{
    struct kept_file *file = &visit->files->each[place];
    struct line line = {""};
    char path[PATH_MAX];

    if ((file->state == KEPT_ABSENT && !visit->seeks_absent) || read_kept(file, &line))
        return line;
    close_kept(file);
    locate(path, visit->nic, visit->root);
    snprintf(path + strlen(path), sizeof path - strlen(path), "/%s", name);
    file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    file->state = file->fd >= 0 ? KEPT_OPEN : KEPT_ABSENT;
    read_kept(file, &line);
    return line;
}

static struct counter read_counter(const struct visit *visit, enum port_counter which)
{
    const struct counter_file *files =
        visit->nic->port > 0 ? rdma_files[which] : interface_files[which];

    for (size_t i = 0; i < MAX_ALTERNATIVES && files[i].path; i++) {
        const struct line line =
            read_line(visit, (size_t)which * MAX_ALTERNATIVES + i, files[i].path);
        char *end;

        errno = 0;

        const struct counter counter = {.is_known = true,
                                        .value = strtoull(line.text, &end, 10) * files[i].unit};

        if (isdigit((unsigned char)line.text[0]) && errno == 0 && end[strspn(end, " \t")] == '\0' &&
            !counter_is_saturated(counter))
            return counter;
    }
    return (struct counter){0};
}

static enum port_state read_state(const struct visit *visit)
{
    const bool is_rdma = visit->nic->port > 0;
    const struct line line = read_line(visit, STATE_FILE, is_rdma ? "state" : "operstate");

    /* "4: ACTIVE" and "5: ACTIVE_DEFER" carry data; 1 to 3 are down or on their way up. */
    if (is_rdma && line.text[0] >= '1' && line.text[0] <= '5')
        return line.text[0] >= '4' ? LINK_UP : LINK_DOWN;
    if (strcmp(line.text, "up") == 0)
        return LINK_UP;
    return strstr(line.text, "down") ? LINK_DOWN : LINK_UNKNOWN;
}

/* From "100 Gb/sec (4X EDR)", or an interface's megabits. */
static double read_speed_bps(const struct visit *visit)
{
    const bool is_rdma = visit->nic->port > 0;
    const struct line line = read_line(visit, SPEED_FILE, is_rdma ? "rate" : "speed");
    const double bps = strtod(line.text, NULL) * (is_rdma ? 1e9 : 1e6);

    return fmax(port_sound_speed_bps(bps), 0);
}

void nic_read_again(const struct nic *nic, const char *root, struct nic_files *files,
                    bool is_thorough, struct port_reading *reading)
{
    const struct visit visit = {nic, root, files, is_thorough};
    bool has_moved = false;

    for (enum port_counter i = 0; i < PORT_BYTE_COUNTERS; i++) {
        const struct counter counter = read_counter(&visit, i);

        has_moved |= counter.value != reading->counters[i].value;
        reading->counters[i] = counter;
    }
    if (!has_moved && !is_thorough)
        return;
    for (enum port_counter i = PORT_BYTE_COUNTERS; i < PORT_COUNTERS; i++) {
        if (i != PORT_PAUSES)
            reading->counters[i] = read_counter(&visit, i);
    }
    reading->state = read_state(&visit);
    /* A port that is down shows a speed that it has not negotiated. */
    reading->speed_bps = reading->state == LINK_DOWN ? 0 : read_speed_bps(&visit);
}

void nic_files_close(struct nic_files *files)
{
    for (size_t i = 0; i < COUNT_OF(files->each); i++)
        close_kept(&files->each[i]);
}

void nic_read(const struct nic *nic, const char *root, struct port_reading *reading)
{
    struct nic_files files = {0};

    nic_read_again(nic, root, &files, true, reading);
    nic_files_close(&files);
}

struct nic_name nic_name(const struct nic *nic)
{
    struct nic_name name;

    if (nic->port > 0)
        snprintf(name.text, sizeof name.text, "%s:%u", nic->device, nic->port);
    else
        snprintf(name.text, sizeof name.text, "%s", nic->device);
    return name;
}

struct nic_name nic_interface(const struct nic *nic, const char *root)
{
    struct nic_files files = {0};
    struct nic_name name;

    if (nic->port == 0)
        return nic_name(nic);
    snprintf(name.text, sizeof name.text, "%s",
             read_line(&(struct visit){nic, root, &files, true}, 0, "gid_attrs/ndevs/0").text);
    nic_files_close(&files);
    return name;
}

struct nic_name nic_pci_address(const struct nic *nic, const char *root)
{
    struct nic_name address = {""};
    char path[PATH_MAX];
    char target[PATH_MAX];

    snprintf(path, sizeof path, "%s/class/%s/%s/device", root, nic->port > 0 ? "infiniband" : "net",
             nic->device);
    if (realpath(path, target))
        snprintf(address.text, sizeof address.text, "%.15s", strrchr(target, '/') + 1);
    return address;
}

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
    char path[PATH_MAX];

    if (device[0] == '\0' || strlen(device) >= sizeof nic->device || strchr(device, '/'))
        return error_set(error, "\"%.70s\" cannot be a NIC; write such as mlx5_0, mlx5_0:2 or eth0",
                         device);
    if (text && !units_parse_count(text, 1, MAX_PORTS, &port, error))
        return error_wrap(error, "the port of %s: ", device);
    *nic = (struct nic){.port = (uint32_t)port};
    snprintf(nic->device, sizeof nic->device, "%s", device);
    locate(path, nic, root);
    if (!text && access(path, F_OK) != 0)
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
    char path[PATH_MAX];
    char resolved[PATH_MAX];

    locate(path, nic, root);
    return realpath(path, resolved) && strstr(resolved, "/devices/virtual/");
}

static bool is_in_use(const struct nic *nic, const char *root)
{
    struct port_reading reading = {0};

    if (nic->port == 0 && is_virtual(nic, root))
        return false;
    nic_read(nic, root, &reading);
    return reading.state == LINK_UP && (nic->port > 0 || reading.speed_bps > 0);
}

/* The inverse of locate(), for the part of a path that follows the root. */
static bool identify(struct nic *nic, char *path)
{
    const char *parts[5] = {0};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = strsep(&path, "/");
    if (!parts[2] || strlen(parts[2]) >= sizeof nic->device)
        return false;
    *nic = (struct nic){.port = parts[4] ? (uint32_t)strtoul(parts[4], NULL, 10) : 0};
    snprintf(nic->device, sizeof nic->device, "%s", parts[2]);
    return nic->port > 0 || strcmp(parts[1], "net") == 0;
}

static int compare_nics(const void *a, const void *b)
{
    const struct nic *first = a;
    const struct nic *second = b;

    if ((first->port == 0) != (second->port == 0))
        return first->port == 0 ? 1 : -1;
    return strverscmp(nic_name(first).text, nic_name(second).text);
}

/* Returns how many it has added. */
static size_t add_found(struct nic_list *list, const char *root, bool is_rdma, bool takes_all)
{
    const size_t count_before = list->count;
    char pattern[PATH_MAX];
    glob_t found = {0};

    snprintf(pattern, sizeof pattern, "%s/class/%s", root,
             is_rdma ? "infiniband/*/ports/*" : "net/*");
    glob(pattern, GLOB_ONLYDIR, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && list->count < COUNT_OF(list->nics); i++) {
        struct nic nic;

        if (strncmp(found.gl_pathv[i], root, strlen(root)) == 0 &&
            identify(&nic, found.gl_pathv[i] + strlen(root) + 1) && !contains(list, &nic) &&
            (takes_all || is_in_use(&nic, root)))
            list->nics[list->count++] = nic;
    }
    globfree(&found);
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

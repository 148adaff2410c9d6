#include "agent/nic/reading.h"

#include <ctype.h>
#include <errno.h>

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

/* One reading of one NIC. */
struct visit {
    const struct nic *nic;
    const char *root;
    struct nic_files *files;
    bool seeks_absent;
};

/* Empty where the file cannot be read. */
static struct sysfs_text read_line(const struct visit *visit, size_t place, const char *name)
{
    struct sysfs_file *file = &visit->files->each[place];
    struct sysfs_text line = {""};

    if ((file->state == SYSFS_ABSENT && !visit->seeks_absent) || sysfs_file_read(file, &line))
        return line;
    sysfs_file_open(file, visit->root, "%s/%s", nic_folder(visit->nic).text, name);
    sysfs_file_read(file, &line);
    return line;
}

static struct counter read_counter(const struct visit *visit, enum port_counter which)
{
    const struct counter_file *files =
        visit->nic->port > 0 ? rdma_files[which] : interface_files[which];

    for (size_t i = 0; i < MAX_ALTERNATIVES && files[i].path; i++) {
        const struct sysfs_text line =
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
    const struct sysfs_text line = read_line(visit, STATE_FILE, is_rdma ? "state" : "operstate");

    /* "4: ACTIVE" and "5: ACTIVE_DEFER" carry data; 1 to 3 are down or on their way up. */
    if (is_rdma && line.text[0] >= '1' && line.text[0] <= '5')
        return line.text[0] >= '4' ? LINK_UP : LINK_DOWN;
    if (strcmp(line.text, "up") == 0)
        return LINK_UP;
    return strstr(line.text, "down") ? LINK_DOWN : LINK_UNKNOWN;
}

static double read_speed_bps(const struct visit *visit)
{
    const struct sysfs_text line = read_line(visit, SPEED_FILE, nic_speed_file(visit->nic));

    return fmax(port_sound_speed_bps(nic_parse_speed_bps(visit->nic, line.text)), 0);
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
        sysfs_file_close(&files->each[i]);
}

void nic_read(const struct nic *nic, const char *root, struct port_reading *reading)
{
    struct nic_files files = {0};

    nic_read_again(nic, root, &files, true, reading);
    nic_files_close(&files);
}

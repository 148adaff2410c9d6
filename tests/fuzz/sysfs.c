/* Each line is the next file of an RDMA port, round after round, on its way into reports. */
#include "agent/nic/reading.h"

#include "model/counters/batcher.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PORT "class/infiniband/card/ports/1"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

static char root[] = "/tmp/tactus-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_tree(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int make_tree(void)
{
    char path[] = PORT "/counters/";
    const int fd = mkdtemp(root) ? open(root, O_PATH) : -1;

    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdirat(fd, path, 0700);
    }
    atexit(remove_tree);
    return fd;
}

/* Returns how many bytes it has used. */
static size_t write_line(int root_fd, const char *path, const uint8_t *bytes, size_t count)
{
    const uint8_t *newline = memchr(bytes, '\n', count);
    const size_t length = newline ? (size_t)(newline - bytes) + 1 : count;
    const int fd = openat(root_fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (write(fd, bytes, length) != (ssize_t)length)
        abort();
    close(fd);
    return length;
}

/* The scheduler must believe whatever the agent has. */
static void check(const struct report *report)
{
    for (size_t i = 0; i < report->sample_count; i++) {
        const struct port_sample sample = port_from_report(&report->samples[i], report->stamp_ns);

        if (port_to_report(&sample, 0, report->stamp_ns).known != report->samples[i].known)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static const char *const files[] = {
        PORT "/state", PORT "/rate", PORT "/counters/port_xmit_data",
        PORT "/counters/port_rcv_data", PORT "/counters/port_xmit_wait"};
    static int root_fd = -1;
    struct sample_batcher batcher = {0};
    struct nic_readings readings = {.count = 1};
    struct report report = {0};

    if (root_fd < 0)
        root_fd = make_tree();
    for (size_t used = 0, round = 0; used < count && round < 8; round++) {
        for (size_t i = 0; i < COUNT_OF(files); i++)
            used += write_line(root_fd, files[i], bytes + used, count - used);
        nic_read(&(struct nic){"card", 1}, root, &readings.nics[0]);
        report.stamp_ns = readings.nics[0].time_ns += BATCHER_PERIOD_NS;
        if (batcher_add(&batcher, &readings)) {
            batcher_fill(&batcher, &report);
            check(&report);
        }
    }
    return 0;
}

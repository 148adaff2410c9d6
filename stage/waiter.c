#include "stage/waiter.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "stage/version.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Short beside the time for which a batch holds its files. */
#define POLL_NS (10 * MILLISECOND_NS)

/* Longer than a batch of small files takes, so that runs which keep in step say nothing. */
#define LOOK_NS (500 * MILLISECOND_NS)

/* Inode numbers repeat from one file system to the next, and btrfs misstates a lock's device. */
static bool has_open(pid_t pid, const struct stat *file)
{
    bool is_open = false;
    DIR *descriptors = opendir(text_format("/proc/%d/fd", pid).text);

    if (!descriptors)
        return errno == EACCES;
    for (const struct dirent *entry; !is_open && (entry = readdir(descriptors));) {
        struct stat status;

        is_open = fstatat(dirfd(descriptors), entry->d_name, &status, 0) == 0 &&
                  is_same_file(&status, file);
    }
    closedir(descriptors);
    return is_open;
}

/* 0 where the holder is on another host or in another container. */
static pid_t find_holder(const struct stat *file)
{
    FILE *locks = fopen("/proc/locks", "re");
    char line[256];
    pid_t holder = 0;

    if (!locks)
        return 0;
    /* "7: FLOCK  ADVISORY  WRITE 4242 fe:00:1234 0 EOF". A waiter's has "->" before FLOCK. */
    while (holder == 0 && fgets(line, sizeof line, locks)) {
        const char *access = strstr(line, ": FLOCK") ? strstr(line, "WRITE") : NULL;
        const pid_t pid = access ? (pid_t)strtol(access + strlen("WRITE"), NULL, 10) : 0;

        if (pid > 0 && strtoull(strrchr(line, ':') + 1, NULL, 10) == file->st_ino &&
            has_open(pid, file))
            holder = pid;
    }
    fclose(locks);
    return holder;
}

static bool is_stopped(pid_t pid)
{
    char text[128];
    FILE *status = fopen(text_format("/proc/%d/stat", pid).text, "re");

    if (!status)
        return false;

    /* The state follows the program's name, which may hold anything. */
    const char *name_end = fgets(text, sizeof text, status) ? strrchr(text, ')') : NULL;

    fclose(status);
    return name_end && (strncmp(name_end, ") T", 3) == 0 || strncmp(name_end, ") t", 3) == 0);
}

static void look_at_holder(struct waiter *waiter, const struct partial *partial,
                           const struct stat *file, int64_t idle_ns)
{
    const struct staging_options *options = waiter->options;
    struct staging_wait wait = {.path = partial->path, .pid = find_holder(file)};

    if (wait.pid > 0 && is_stopped(wait.pid))
        wait.state = HOLDER_STOPPED;
    else
        wait.state = idle_ns >= options->patience_ns ? HOLDER_STALLED : HOLDER_RUNNING;
    if (wait.state != HOLDER_RUNNING)
        waiter->min_slot = partial->slot + 1;
    else if (waiter->has_named_holder && waiter->named_holder == wait.pid)
        return;
    waiter->has_named_holder = true;
    waiter->named_holder = wait.pid;
    options->on_wait(options->context, &wait);
}

void waiter_wait(struct waiter *waiter, const struct partial *partial)
{
    const int fd = partial_open_held(partial);
    int64_t progressed_ns = clock_now_ns();
    int64_t look_ns = progressed_ns + LOOK_NS;
    uint64_t version = 0;
    struct stat file;

    if (fd < 0)
        return;
    while (partial->slot >= waiter->min_slot && flock(fd, LOCK_SH | LOCK_NB) != 0 &&
           errno == EWOULDBLOCK && fstat(fd, &file) == 0) {
        const int64_t now_ns = clock_now_ns();

        if (version_of(&file) != version)
            progressed_ns = now_ns;
        version = version_of(&file);
        if (now_ns >= look_ns) {
            look_at_holder(waiter, partial, &file, now_ns - progressed_ns);
            look_ns = clock_now_ns() + LOOK_NS;
        }
        clock_sleep_until(now_ns + POLL_NS);
    }
    close(fd);
}

/*
 * Preloaded into the GPU check's ranks where /dev/shm is small.
 *
 * NCCL fills a file of 34 MB there for each rank, so a container's usual 64 MB cannot hold two.
 * This puts the file in anonymous memory, and leaves a link under its name. Only the process that
 * made the link can follow it, which is enough for a rank that is alone on its host.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NCCL_PREFIX "/dev/shm/nccl-"

__attribute__((visibility("default"))) int mkstemp(char *template)
{
    const int file = mkostemp(template, 0);

    if (file < 0 || strncmp(template, NCCL_PREFIX, strlen(NCCL_PREFIX)) != 0)
        return file;

    const int memory = memfd_create("nccl", 0);
    char target[32];

    if (memory < 0)
        return file;
    close(file);
    snprintf(target, sizeof target, "/proc/self/fd/%d", memory);
    if (unlink(template) == 0 && symlink(target, template) == 0)
        return memory;
    close(memory);
    return -1;
}

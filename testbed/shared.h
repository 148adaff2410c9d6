/* Memory that a process shares with those that it starts afterwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* For forked processes. Zeroed, or NULL when memory runs out. */
static inline void *shared_create(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static inline void shared_destroy(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

/* For other programs too, which are given its descriptor. A zeroed one is closed. */
struct shared_file {
    void *memory;
    size_t bytes;
    int fd;
};

/* Takes over the descriptor. Fails unless the file has exactly that size. */
static inline bool shared_file_map(struct shared_file *file, int fd, size_t bytes)
{
    struct stat status;

    if (fstat(fd, &status) != 0 || (size_t)status.st_size != bytes)
        return false;

    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory != MAP_FAILED)
        *file = (struct shared_file){memory, bytes, fd};
    return memory != MAP_FAILED;
}

/* Zeroed. False when memory runs out. */
static inline bool shared_file_create(struct shared_file *file, size_t bytes)
{
    const int fd = memfd_create("testbed", MFD_CLOEXEC);

    if (fd < 0)
        return false;
    if (ftruncate(fd, (off_t)bytes) == 0 && shared_file_map(file, fd, bytes))
        return true;
    close(fd);
    return false;
}

static inline void shared_file_close(struct shared_file *file)
{
    if (!file->memory)
        return;
    munmap(file->memory, file->bytes);
    close(file->fd);
    file->memory = NULL;
}

/*
 * Preloaded into the GPU check's ranks where /dev/shm is small.
 *
 * NCCL reserves 34 MB there for each rank, with room for 72 ranks on its host, so a container's
 * usual 64 MB cannot hold two. A rank that is alone on its host touches under 1 MB. This gives
 * the file its length and reserves only the last page.
 */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int fallocate(int fd, int mode, off_t offset, off_t len)
{
    const off_t skipped = mode == 0 && len > 0 ? len - 1 : 0;

    return (int)syscall(SYS_fallocate, fd, mode, offset + skipped, len - skipped);
}

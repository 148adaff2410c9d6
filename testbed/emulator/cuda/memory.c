#include "testbed/emulator/cuda/memory.h"

#include "testbed/emulator/cuda/device.h"
#include "testbed/emulator/cuda/stream.h"
#include "testbed/emulator/process.h"

#include <driver_types.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

/* Below this, writing zeros is cheaper than looking the allocation up and faulting it in again. */
#define MIN_DISCARDED_BYTES (1 << 20)

struct entry {
    LIST_ENTRY(entry) link;
    struct allocation allocation;
};

/* What CUDA's opaque handle for another process holds. */
struct shared_name {
    pid_t owner;
    int file;
    size_t bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, entry) entries;

static struct entry *find_entry(const void *address)
{
    struct entry *entry;

    LIST_FOREACH(entry, &entries, link) {
        if ((uintptr_t)address - (uintptr_t)entry->allocation.start < entry->allocation.bytes)
            break;
    }
    return entry;
}

struct allocation memory_find(const void *address)
{
    pthread_mutex_lock(&lock);

    const struct entry *entry = find_entry(address);
    const struct allocation found = entry ? entry->allocation : (struct allocation){0};

    pthread_mutex_unlock(&lock);
    return found;
}

void *memory_fill(void *to, int byte, size_t bytes)
{
    if (byte == 0 && bytes >= MIN_DISCARDED_BYTES) {
        const struct allocation whole = memory_find(to);

        if (whole.start == to && whole.bytes == bytes &&
            madvise(to, bytes, whole.file < 0 ? MADV_DONTNEED : MADV_REMOVE) == 0)
            return to;
    }
    return memset(to, byte, bytes);
}

/* Takes the file, if there is one. */
static cudaError_t map(void **start, size_t bytes, int file)
{
    const int kind = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;

    *start = bytes > 0 ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, kind, file, 0) : NULL;
    if (!*start || *start == MAP_FAILED) {
        if (file >= 0)
            close(file);
        return bytes > 0 ? cudaErrorMemoryAllocation : cudaSuccess;
    }

    struct entry *entry = allocate(sizeof *entry);

    entry->allocation = (struct allocation){*start, bytes, file, device_current()};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&entries, entry, link);
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

static cudaError_t allocate_on_host(void **start, size_t bytes)
{
    return map(start, bytes, -1);
}

static cudaError_t allocate_on_device(void **start, size_t bytes)
{
    const int file = memfd_create("emulated GPU", MFD_CLOEXEC);

    if (file < 0)
        return cudaErrorMemoryAllocation;
    if (ftruncate(file, (off_t)bytes) != 0) {
        close(file);
        return cudaErrorMemoryAllocation;
    }
    return map(start, bytes, file);
}

static cudaError_t release(void *start)
{
    pthread_mutex_lock(&lock);

    struct entry *entry = find_entry(start);

    if (entry)
        LIST_REMOVE(entry, link);
    pthread_mutex_unlock(&lock);
    if (!entry)
        return start ? cudaErrorInvalidValue : cudaSuccess;
    munmap(entry->allocation.start, entry->allocation.bytes);
    if (entry->allocation.file >= 0)
        close(entry->allocation.file);
    free(entry);
    return cudaSuccess;
}

static void run_release(void *start)
{
    release(start);
}

static cudaError_t release_in_order(void *start, cudaStream_t stream)
{
    stream_submit(stream, task_create(run_release, start));
    return cudaSuccess;
}

static cudaError_t share(cudaIpcMemHandle_t *handle, const void *start)
{
    const struct allocation allocation = memory_find(start);
    const struct shared_name name = {getpid(), allocation.file, allocation.bytes};

    memcpy(handle, &name, sizeof name);
    return allocation.start ? cudaSuccess : cudaErrorInvalidValue;
}

static cudaError_t open_shared(void **start, cudaIpcMemHandle_t handle)
{
    struct shared_name name;
    char path[64];

    memcpy(&name, &handle, sizeof name);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name.owner, name.file);

    const int file = open(path, O_RDWR | O_CLOEXEC);

    return file < 0 ? cudaErrorInvalidValue : map(start, name.bytes, file);
}

static cudaError_t get_attributes(struct cudaPointerAttributes *attributes, void *address)
{
    const struct allocation allocation = memory_find(address);

    attributes->type = allocation.file < 0 ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    if (!allocation.start)
        attributes->type = cudaMemoryTypeUnregistered;
    attributes->device = allocation.device;
    attributes->devicePointer = attributes->hostPointer = address;
    return cudaSuccess;
}

static cudaError_t get_device_pointer(void **on_device, void *on_host)
{
    *on_device = on_host;
    return cudaSuccess;
}

static cudaError_t create_pool(void **pool)
{
    *pool = &entries;
    return cudaSuccess;
}

EXPORT(cudaMalloc, allocate_on_device);
EXPORT(cudaMallocFromPoolAsync, allocate_on_device);
EXPORT(cudaMallocHost, allocate_on_host);
EXPORT(cudaHostAlloc, allocate_on_host);
EXPORT(cudaFree, release);
EXPORT(cudaFreeHost, release);
EXPORT(cudaFreeAsync, release_in_order);
EXPORT(cudaIpcGetMemHandle, share);
EXPORT(cudaIpcOpenMemHandle, open_shared);
EXPORT(cudaIpcCloseMemHandle, release);
EXPORT(cudaPointerGetAttributes, get_attributes);
EXPORT(cudaHostGetDevicePointer, get_device_pointer);
EXPORT(cudaMemPoolCreate, create_pool);

#include "common/gate/page.h"

#include "common/base/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

_Static_assert(sizeof(struct page_event) == 32, "the layout is fixed by PAGE_VERSION");
_Static_assert(sizeof(struct page) == 7319808, "the layout is fixed by PAGE_VERSION");

uint64_t page_bytes_in_flight(double nic_bps, int64_t control_delay_ns)
{
    const double bytes = nic_bps / 8 * clock_seconds(control_delay_ns);

    return bytes < (double)UINT32_MAX ? (uint64_t)bytes : UINT32_MAX;
}

uint64_t page_small_bytes(uint64_t bytes_in_flight, uint32_t nic_count)
{
    const uint64_t bytes = bytes_in_flight * (nic_count > 0 ? nic_count : 1);

    return bytes > PAGE_SMALL_BYTES ? bytes : PAGE_SMALL_BYTES;
}

static struct page *map(int fd, struct error *error)
{
    struct page *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page != MAP_FAILED)
        return page;
    error_format(error, "cannot map the shared page: %s", strerror(errno));
    return NULL;
}

/* A memfd, so that a small /dev/shm does not matter and nothing is left behind. */
static int create_memory(struct error *error)
{
    const int fd = memfd_create("tactus", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd >= 0 && ftruncate(fd, sizeof(struct page)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    error_format(error, "cannot create the shared page: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

struct page *page_create(const char *job, int *fd, struct error *error)
{
    const int memory = create_memory(error);

    if (memory < 0)
        return NULL;

    struct page *page = map(memory, error);

    if (!page) {
        close(memory);
        return NULL;
    }
    page->magic = PAGE_MAGIC;
    page->version = PAGE_VERSION;
    page->small_bytes = PAGE_SMALL_BYTES;
    name_copy(page->job, job);
    *fd = memory;
    return page;
}

static struct page_slot *find_slot(struct page *page, enum page_slot_state state)
{
    for (uint32_t i = 0; i < PAGE_SLOTS; i++) {
        /* Pairs with the agent's release of a slot that it has finished reading. */
        if (load_acquire(&page->slots[i].state) == state)
            return &page->slots[i];
    }
    return NULL;
}

/* Its lists are left alone, so that they take memory only as they are used. */
static void reset_progress(struct page_progress *progress, uint32_t gpu)
{
    store_relaxed(&progress->launch_count, 0);
    store_relaxed(&progress->peer_count, 0);
    store_relaxed(&progress->gpu, gpu);
    store_relaxed(&progress->has_unsure_launches, false);
    store_relaxed(&progress->lacks_peers, false);
}

static struct page_slot *open_slot(struct page *page, uint64_t stream_id, uint32_t rank,
                                   uint32_t size, uint32_t gpu,
                                   const struct page_transfer *transfer)
{
    struct page_slot *slot = find_slot(page, PAGE_SLOT_FREE);

    /* With no agent to free them, closed slots are all that is left. */
    if (!slot)
        slot = find_slot(page, PAGE_SLOT_CLOSED);
    if (!slot)
        return NULL;

    const uint32_t count = (uint32_t)(slot - page->slots) + 1;

    store_relaxed(&slot->state, PAGE_SLOT_FREE);
    add_as_sole_writer(&slot->generation, 1);
    store_relaxed(&slot->stream_id, stream_id);
    store_relaxed(&slot->rank, rank);
    store_relaxed(&slot->size, size);
    store_relaxed(&slot->kind, transfer ? STREAM_TRANSFER : STREAM_COLLECTIVES);
    if (transfer)
        slot->transfer = *transfer;
    slot->counters = (struct page_counters){0};
    reset_progress(&slot->progress, gpu);
    store_relaxed(&slot->head, 0);
    store_relaxed(&slot->tail, 0);
    store_relaxed(&slot->small_bytes, 0);
    gate_open(&slot->gate);
    if (count > load_relaxed(&page->slot_count))
        store_relaxed(&page->slot_count, count);
    /* Orders all of the above before the agent's first look at the slot. */
    store_release(&slot->state, PAGE_SLOT_OPEN);
    return slot;
}

struct page_slot *page_open_slot(struct page *page, uint64_t communicator, uint32_t rank,
                                 uint32_t size, uint32_t gpu)
{
    return open_slot(page, communicator, rank, size, gpu, NULL);
}

struct page_slot *page_open_transfer(struct page *page, uint64_t id,
                                     const struct page_transfer *transfer)
{
    return open_slot(page, id, 0, 0, 0, transfer);
}

void page_close_slot(struct page_slot *slot)
{
    /* Orders the last counts and events before the agent's last look. */
    store_release(&slot->state, PAGE_SLOT_CLOSED);
}

bool page_publish(struct page_slot *slot, const struct page_event *events, uint32_t count)
{
    const uint32_t head = load_relaxed(&slot->head);
    /* Orders the agent's reading of old events before our overwriting them. */
    const uint32_t unread = head - load_acquire(&slot->tail);

    if (unread > PAGE_EVENTS || count > PAGE_EVENTS - unread) {
        add_as_sole_writer(&slot->counters.dropped_events, 1);
        return false;
    }
    for (uint32_t i = 0; i < count; i++)
        slot->events[(head + i) % PAGE_EVENTS] = events[i];
    /* Orders the events before the count that announces them. */
    store_release(&slot->head, head + count);
    return true;
}

struct page *page_map(int fd, struct error *error)
{
    const int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    struct statfs system;

    /* Touching a mapping whose file has shrunk would kill the agent with SIGBUS. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
        file.st_size < (off_t)sizeof(struct page)) {
        error_format(error,
                     "its page is not sealed, or too small for version %d; is its plugin "
                     "older than this agent?",
                     PAGE_VERSION);
        return NULL;
    }
    /* So would touching a hole in huge pages, once none is left. No seal forbids a hole. */
    if (fstatfs(fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC) {
        error_format(error, "its page is in huge pages");
        return NULL;
    }

    struct page *page = map(fd, error);

    if (!page || (page->magic == PAGE_MAGIC && page->version == PAGE_VERSION))
        return page;
    error_format(error, "its page is not one of version %d; is its plugin newer than this agent?",
                 PAGE_VERSION);
    page_unmap(page);
    return NULL;
}

enum page_read page_read(struct page_slot *slot, uint32_t *tail, struct page_event *event)
{
    /* Pairs with the release in page_publish(). */
    const uint32_t head = load_acquire(&slot->head);
    bool sound = head - *tail <= PAGE_EVENTS;

    if (head == *tail)
        return PAGE_READ_EMPTY;
    if (sound) {
        *event = slot->events[*tail % PAGE_EVENTS];
        *tail += 1;
        sound = event->type >= PAGE_READY && event->type <= PAGE_DONE &&
                event->kind < COLLECTIVE_KINDS && event->bypass < COLLECTIVE_BYPASSES;
    } else {
        *tail = head;
    }
    /* Orders the copy above before the process reuses the entry. */
    store_release(&slot->tail, *tail);
    return sound ? PAGE_READ_EVENT : PAGE_READ_GARBAGE;
}

void page_unmap(struct page *page)
{
    munmap(page, sizeof *page);
}

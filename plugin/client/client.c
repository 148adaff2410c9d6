#include "plugin/client/client.h"

#include "common/gate/doorbell.h"
#include "plugin/client/fallback.h"
#include "plugin/client/job_name.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* An agent refuses a page by hanging up. Fewer times in a row than this may be a restart. */
#define REFUSAL_HANG_UPS 2

/*
 * Bounds on `small_bytes`, should the page be scribbled on. Below the first, reports would cost
 * more than the collectives; above the second, no link is fast enough to justify it.
 */
#define MIN_SMALL_BYTES (UINT64_C(16) << 10)
#define MAX_SMALL_BYTES (UINT64_C(1) << 30)

static struct {
    pthread_mutex_t lock; /* over starting, and over the slots */
    bool has_started;
    bool is_forked_child;
    struct page *page;
    int page_fd;
    char job[NAME_BYTES];

    /* The thread that swaps this for NEVER_NS may connect, until it stores the next time. */
    int64_t check_ns;
    bool has_warned;
    bool has_just_joined;
    unsigned hang_ups; /* in a row, each found at the first look after joining */
    bool is_connected;
    /* Keeps its number for good, so that a thread that rings never hits someone else's file. */
    int doorbell_fd;
} client = {.lock = PTHREAD_MUTEX_INITIALIZER, .check_ns = NEVER_NS, .doorbell_fd = -1};

static int find_agent(struct error *error)
{
    const char *scheduler = setting_text("TACTUS_SCHEDULER");
    const int fd = doorbell_connect(doorbell_path(), client.page_fd, error);

    return fd < 0 && scheduler ? fallback_connect(scheduler, client.job, client.page_fd, error)
                               : fd;
}

static bool connect_to_agent(struct error *error)
{
    const int fd = find_agent(error);

    if (fd < 0)
        return false;
    if (client.doorbell_fd < 0) {
        client.doorbell_fd = fd;
        return true;
    }

    const bool is_moved = dup3(fd, client.doorbell_fd, O_CLOEXEC) >= 0;

    if (!is_moved)
        error_format(error, "cannot keep the agent's socket: %s", strerror(errno));
    close(fd);
    return is_moved;
}

/* The agent sends nothing, so a read that would not block has found it gone. */
static bool agent_listens(void)
{
    char byte;

    return load_relaxed(&client.is_connected) &&
           recv(client.doorbell_fd, &byte, 1, MSG_DONTWAIT) < 0 &&
           (errno == EAGAIN || errno == EINTR);
}

static void join_agent(void)
{
    struct error error;
    const bool is_connected = connect_to_agent(&error);

    /* Orders `doorbell_fd` before the first ring. */
    store_release(&client.is_connected, is_connected);
    client.hang_ups = is_connected && client.has_just_joined ? client.hang_ups + 1 : 0;
    client.has_just_joined = is_connected;
    if (is_connected && client.hang_ups < REFUSAL_HANG_UPS) {
        logger_info("job %s has joined its agent", client.job);
        return;
    }
    if (client.has_warned)
        return;
    client.has_warned = true;
    if (is_connected)
        logger_warn("the agent keeps hanging up, as one of another release does, and its log says "
                    "why; job %s runs uncoordinated",
                    client.job);
    else
        logger_warn("%s; job %s runs uncoordinated until it finds an agent (start `tactus agent` "
                    "on this host%s)",
                    error.text, client.job,
                    setting_text("TACTUS_SCHEDULER") ? "" : ", or set TACTUS_SCHEDULER");
}

static void check_agent(int64_t now_ns)
{
    if (agent_listens())
        client.has_just_joined = false;
    else
        join_agent();
    store_release(&client.check_ns, now_ns + DOORBELL_CHECK_NS);
}

bool client_check_agent(int64_t now_ns)
{
    int64_t due_ns = load_relaxed(&client.check_ns);

    if (now_ns >= due_ns && compare_and_swap(&client.check_ns, &due_ns, NEVER_NS))
        check_agent(now_ns);
    return load_relaxed(&client.is_connected);
}

void client_ring(void)
{
    if (load_acquire(&client.is_connected) && !doorbell_ring(client.doorbell_fd))
        store_relaxed(&client.is_connected, false);
}

/*
 * A data loader's worker must neither write to its parent's page nor keep the parent's session
 * open. Private memory takes the page's place, so that pointers into it stay good.
 */
static void cut_off_child(void)
{
    if (client.is_forked_child)
        return;
    (void)mmap(client.page, sizeof *client.page, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    close(client.page_fd);
    if (client.doorbell_fd >= 0)
        close(client.doorbell_fd);
    pthread_mutex_init(&client.lock, NULL);
    client.is_forked_child = true;
    client.page = NULL;
    client.is_connected = false;
    client.check_ns = NEVER_NS;
}

static void start(const char *kind, uint64_t id)
{
    struct error error;

    job_name_find(client.job, kind, id);

    struct page *page = page_create(client.job, &client.page_fd, &error);

    if (!page) {
        logger_warn("%s; job %s runs uncoordinated", error.text, client.job);
        return;
    }
    store_release(&client.page, page);
    pthread_atfork(NULL, NULL, cut_off_child);
    check_agent(clock_now_ns());
}

struct page *client_start(const char *kind, uint64_t id)
{
    pthread_mutex_lock(&client.lock);
    if (!client.has_started)
        start(kind, id);
    client.has_started = true;
    pthread_mutex_unlock(&client.lock);
    return client_page();
}

struct page *client_page(void)
{
    return load_acquire(&client.page);
}

struct page_slot *client_open_slot(uint64_t communicator, uint32_t rank, uint32_t size,
                                   uint32_t gpu)
{
    pthread_mutex_lock(&client.lock);

    struct page_slot *slot = page_open_slot(client.page, communicator, rank, size, gpu);

    pthread_mutex_unlock(&client.lock);
    client_ring();
    return slot;
}

struct page_slot *client_open_transfer(uint64_t id, const struct page_transfer *transfer)
{
    pthread_mutex_lock(&client.lock);

    struct page_slot *slot = page_open_transfer(client.page, id, transfer);

    pthread_mutex_unlock(&client.lock);
    client_ring();
    return slot;
}

void client_close_slot(struct page_slot *slot)
{
    pthread_mutex_lock(&client.lock);
    page_close_slot(slot);
    pthread_mutex_unlock(&client.lock);
    client_ring();
}

static uint64_t bound_small_bytes(uint64_t bytes)
{
    if (bytes < MIN_SMALL_BYTES)
        return MIN_SMALL_BYTES;
    return bytes < MAX_SMALL_BYTES ? bytes : MAX_SMALL_BYTES;
}

uint64_t client_small_bytes(const struct page *page)
{
    return bound_small_bytes(load_relaxed(&page->small_bytes));
}

uint64_t client_small_ring_bytes(const struct page *page, const struct page_slot *slot)
{
    const uint64_t bytes = load_relaxed(&slot->small_bytes);

    return bytes > 0 ? bound_small_bytes(bytes) : client_small_bytes(page);
}

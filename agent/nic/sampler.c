#include "agent/nic/sampler.h"

#include "agent/nic/ethtool.h"
#include "agent/nic/reading.h"
#include "agent/nic/verbs_watch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How often the state of a NIC that carries nothing is read, and the costly count of pauses. */
#define THOROUGH_NS SECOND_NS

/* How often we look for NICs that have come up. */
#define DISCOVERY_NS (5 * SECOND_NS)

struct sampler {
    pthread_t thread;
    int wake_fd;
    int ready_fd;
    struct nic_readings taken; /* the caller's */
    struct nic_list taken_list;

    pthread_mutex_t lock;
    struct nic_readings latest;
    struct nic_list latest_list;
    bool has_latest;
    bool is_asked;
    bool stops;

    /* The thread's own. */
    const char *root;
    struct log *log;
    struct nic_list list;
    struct nic_files files[MESSAGE_MAX_NICS];
    bool discovers;
    struct verbs_watch *verbs;
    struct nic_readings readings;
    int64_t thorough_ns; /* when each is next due */
    int64_t discovery_ns;
};

static void copy_readings(struct nic_readings *to, const struct nic_readings *from)
{
    memcpy(to->nics, from->nics, from->count * sizeof *from->nics);
    to->count = from->count;
    to->is_answer = from->is_answer;
}

static void close_nics(struct sampler *sampler)
{
    verbs_watch_close(sampler->verbs);
    for (size_t i = 0; i < COUNT_OF(sampler->files); i++)
        nic_files_close(&sampler->files[i]);
}

static void adopt_list(struct sampler *sampler)
{
    close_nics(sampler);
    sampler->verbs = verbs_watch_open(&sampler->list);
    sampler->readings = (struct nic_readings){.count = sampler->list.count};
    sampler->thorough_ns = 0;
    for (size_t i = 0; i < sampler->list.count; i++) {
        const struct nic *nic = &sampler->list.nics[i];
        struct port_reading reading = {0};

        if (strcmp(nic->device, NIC_SKIPPED) == 0)
            continue;
        nic_read(nic, sampler->root, &reading);
        log_info(sampler->log, "NIC %zu is %s%s", i, nic_name(nic).text,
                 reading.counters[PORT_SENT_BYTES].is_known
                     ? ""
                     : ", which shows no count of bytes; its load is unknown");
    }
}

static void discover(struct sampler *sampler, int64_t now_ns)
{
    if (!sampler->discovers || now_ns < sampler->discovery_ns)
        return;
    if (nic_list_discover(&sampler->list, sampler->root))
        adopt_list(sampler);
    else if (sampler->discovery_ns == 0)
        log_info(sampler->log, "found no NIC in %s, so links are unknown; name them with --nics",
                 sampler->root);
    sampler->discovery_ns = now_ns + DISCOVERY_NS;
}

static void read_nics(struct sampler *sampler, bool is_urgent, int64_t now_ns)
{
    const bool is_thorough = now_ns >= sampler->thorough_ns;

    if (is_thorough)
        sampler->thorough_ns = now_ns + THOROUGH_NS;
    for (size_t i = 0; i < sampler->list.count; i++) {
        const struct nic *nic = &sampler->list.nics[i];
        struct port_reading *reading = &sampler->readings.nics[i];

        nic_read_again(nic, sampler->root, &sampler->files[i], is_thorough || is_urgent, reading);
        reading->time_ns = clock_now_ns();
        verbs_watch_complete(sampler->verbs, i, reading);
        if (is_thorough)
            reading->counters[PORT_PAUSES] =
                ethtool_sum(nic_interface(nic, sampler->root).text, ethtool_counts_pauses);
    }
}

static void publish(struct sampler *sampler, bool is_answer)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->readings.is_answer = is_answer || (sampler->has_latest && sampler->latest.is_answer);
    copy_readings(&sampler->latest, &sampler->readings);
    if (sampler->latest_list.count != sampler->list.count)
        sampler->latest_list = sampler->list;
    sampler->has_latest = true;
    eventfd_write(sampler->ready_fd, 1);
    pthread_mutex_unlock(&sampler->lock);
}

struct wakening {
    bool stops;
    bool is_asked;
    bool port_has_changed;
};

static struct wakening sleep_until(struct sampler *sampler, int64_t deadline_ns)
{
    struct pollfd polled[] = {{sampler->wake_fd, POLLIN, 0},
                              {verbs_watch_fd(sampler->verbs), POLLIN, 0}};
    struct wakening wakening = {0};
    eventfd_t ignored;

    if (poll(polled, COUNT_OF(polled), clock_timeout_ms(deadline_ns, clock_now_ns())) <= 0)
        return wakening;
    wakening.port_has_changed = verbs_watch_drain(sampler->verbs);
    eventfd_read(sampler->wake_fd, &ignored);
    pthread_mutex_lock(&sampler->lock);
    wakening.stops = sampler->stops;
    wakening.is_asked = sampler->is_asked;
    sampler->is_asked = false;
    pthread_mutex_unlock(&sampler->lock);
    return wakening;
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    int64_t due_ns = 0;

    pthread_setname_np(pthread_self(), "tactus-nics");
    adopt_list(sampler);
    for (struct wakening why = {0}; !why.stops; why = sleep_until(sampler, due_ns)) {
        const bool is_urgent = why.is_asked || why.port_has_changed;
        const int64_t now_ns = clock_now_ns();

        if (now_ns < due_ns && !is_urgent)
            continue;
        discover(sampler, now_ns);
        due_ns = now_ns + (sampler->list.count > 0 ? BATCHER_PERIOD_NS : DISCOVERY_NS);
        read_nics(sampler, is_urgent, now_ns);
        publish(sampler, why.is_asked);
    }
    close_nics(sampler);
    return NULL;
}

static void release(struct sampler *sampler)
{
    if (sampler->wake_fd >= 0)
        close(sampler->wake_fd);
    if (sampler->ready_fd >= 0)
        close(sampler->ready_fd);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

struct sampler *sampler_start(const struct nic_list *list, const char *root, struct log *log,
                              struct error *error)
{
    struct sampler *sampler = error_allocate(sizeof *sampler, error);

    if (!sampler)
        return NULL;
    sampler->root = root;
    sampler->log = log;
    sampler->list = *list;
    sampler->discovers = list->count == 0;
    sampler->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sampler->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&sampler->lock, NULL);

    const int failure = sampler->wake_fd < 0 || sampler->ready_fd < 0
                            ? errno
                            : pthread_create(&sampler->thread, NULL, run, sampler);

    if (!failure)
        return sampler;
    error_format(error, "cannot start reading the NICs: %s", strerror(failure));
    release(sampler);
    return NULL;
}

static void raise_flag(struct sampler *sampler, bool *flag)
{
    pthread_mutex_lock(&sampler->lock);
    *flag = true;
    pthread_mutex_unlock(&sampler->lock);
    eventfd_write(sampler->wake_fd, 1);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return;
    raise_flag(sampler, &sampler->stops);
    pthread_join(sampler->thread, NULL);
    release(sampler);
}

const struct nic_list *sampler_taken_list(const struct sampler *sampler)
{
    return &sampler->taken_list;
}

void sampler_ask(struct sampler *sampler)
{
    raise_flag(sampler, &sampler->is_asked);
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->ready_fd;
}

const struct nic_readings *sampler_take(struct sampler *sampler)
{
    eventfd_t ignored;

    pthread_mutex_lock(&sampler->lock);

    const bool has_latest = sampler->has_latest;

    if (has_latest) {
        copy_readings(&sampler->taken, &sampler->latest);
        if (sampler->taken_list.count != sampler->latest_list.count)
            sampler->taken_list = sampler->latest_list;
        eventfd_read(sampler->ready_fd, &ignored);
    }
    sampler->has_latest = false;
    pthread_mutex_unlock(&sampler->lock);
    return has_latest ? &sampler->taken : NULL;
}

#include "tests/chaos/checks.h"

#include "common/base/units.h"

#include <stdio.h>

#define STEADY_NS (GATE_LEASE_NS * 3 / 2)

/* A descriptor may be open only briefly, so the first count is the least of several. */
#define FIRST_COUNTS 3

/* AddressSanitizer holds on to what is freed, and itself reports leaks when a daemon stops. */
#ifdef __SANITIZE_ADDRESS__
#define MAX_GROWTH_BYTES INT64_MAX
#else
#define MAX_GROWTH_BYTES (4 << 20)
#endif

void check_progress(struct site *site)
{
    uint64_t begun[SITE_MAX_JOBS] = {0};

    for (size_t i = 0; i < site->scenario->job_count; i++)
        begun[i] =
            site->jobs[i].standin ? training_measure(&site->jobs[i].training).begun_iterations : 0;
    for (size_t i = 0; i < site->scenario->job_count; i++) {
        const struct site_job *job = &site->jobs[i];

        if (job->standin && !job->is_faulted)
            SITE_AWAIT(site, training_measure(&job->training).result.iterations > begun[i],
                       "job %s hangs", job->script->name);
    }
}

struct watch {
    struct page *pages[LAYOUT_MAX_RANKS];
    const char *jobs[LAYOUT_MAX_RANKS];
    int64_t ordered_ns[LAYOUT_MAX_RANKS]; /* when each was last seen with an order */
    size_t page_count;
    uint32_t scheduler;
    int64_t since_ns;
    int64_t last_failed_ns; /* when what is awaited was last seen not to hold */
    struct error lacking;   /* what coordination lacked then */
};

static bool has_order(const struct page *page, int64_t since_ns)
{
    const int64_t min_ns = clock_later(clock_now_ns(), since_ns + GATE_LEASE_NS);

    for (uint32_t i = 0; i < load_relaxed(&page->slot_count); i++) {
        if (load_relaxed(&page->slots[i].gate.expiry_ns) > min_ns)
            return true;
    }
    return false;
}

/* A rank that is owed its fair speed has an order only during a collective. */
static bool have_orders(struct watch *watch)
{
    bool have_all = true;

    for (size_t i = 0; i < watch->page_count; i++) {
        if (has_order(watch->pages[i], watch->since_ns))
            watch->ordered_ns[i] = clock_now_ns();
        else if (clock_now_ns() - watch->ordered_ns[i] > STEADY_NS)
            have_all = error_set(&watch->lacking, "job %s has no order", watch->jobs[i]);
    }
    return have_all;
}

/* An agent also connects to a standby to carry settings, so its log must say whom it obeys. */
static bool is_with(const struct site *site, uint32_t agent, uint32_t scheduler)
{
    const pid_t pid = site->daemons[agent].program.pid;
    char ending[sizeof(struct site_path) + 16];

    snprintf(ending, sizeof ending, "at %s answers\n", site_endpoint(scheduler).text);
    return proc_last_logged(pid, " scheduler ", ending) &&
           proc_is_connected(pid, lan_address(scheduler), SITE_PORT);
}

static bool are_agents_together(const struct site *site, struct watch *watch)
{
    for (uint32_t i = SITE_FIRST_AGENT; i < site->lan.station_count; i++) {
        if (!is_with(site, i, watch->scheduler))
            return error_set(&watch->lacking, "%s is not with %s", site->daemons[i].name,
                             site->daemons[watch->scheduler].name);
    }
    return true;
}

/* Listing connections costs the kernel a millisecond, so it is left to the end of the wait. */
static bool has_lasted(const struct site *site, struct watch *watch)
{
    if (have_orders(watch)) {
        if (clock_now_ns() - watch->last_failed_ns < STEADY_NS)
            return false;
        if (are_agents_together(site, watch))
            return true;
    }
    watch->last_failed_ns = clock_now_ns();
    return false;
}

static void watch_job(const struct site *site, const struct site_job *job, struct watch *watch)
{
    for (size_t rank = 0; rank < job->ranks.member_count; rank++, watch->page_count++) {
        watch->jobs[watch->page_count] = job->script->name;
        watch->pages[watch->page_count] = proc_map_page(job->ranks.members[rank].pid);
        if (!watch->pages[watch->page_count])
            site_fail(site, "a rank of job %s has no page", job->script->name);
    }
}

static void end_watch(const struct watch *watch)
{
    for (size_t i = 0; i < watch->page_count; i++)
        page_unmap(watch->pages[i]);
}

int64_t check_coordination(struct site *site, uint32_t scheduler, int64_t since_ns)
{
    struct watch watch = {
        .scheduler = scheduler, .since_ns = since_ns, .last_failed_ns = clock_now_ns()};

    for (size_t i = 0; i < site->scenario->job_count; i++)
        watch_job(site, &site->jobs[i], &watch);
    SITE_AWAIT(site, has_lasted(site, &watch), "coordination is not back: %s", watch.lacking.text);
    end_watch(&watch);
    return watch.last_failed_ns - since_ns;
}

static bool have_run_free(struct watch *watch)
{
    for (size_t i = 0; i < watch->page_count; i++) {
        if (has_order(watch->pages[i], 0))
            watch->last_failed_ns = clock_now_ns();
    }
    return clock_now_ns() - watch->last_failed_ns >= STEADY_NS;
}

void check_split_jobs_run_free(struct site *site, uint32_t agent)
{
    struct watch watch = {0};

    for (size_t i = 0; i < site->scenario->job_count; i++) {
        bool is_split = false;

        for (uint32_t rank = 0; rank < site->jobs[i].ranks.member_count; rank++)
            is_split |= site_agent_of(site, i, rank) == agent;
        if (is_split)
            watch_job(site, &site->jobs[i], &watch);
    }
    watch.last_failed_ns = clock_now_ns();
    SITE_AWAIT(site, have_run_free(&watch) && is_with(site, agent, SITE_STANDBY),
               "a job that is split between the schedulers does not run free");
    end_watch(&watch);
}

static unsigned count_first_descriptors(struct site *site, pid_t pid)
{
    unsigned least = UINT_MAX;

    for (int i = 0; i < FIRST_COUNTS; i++, site_nap(site)) {
        const unsigned count = proc_usage(pid).descriptors;

        least = count < least ? count : least;
    }
    return least;
}

/* Returns its growth. */
static int64_t check_process(struct site *site, struct leak_baseline *entry, pid_t pid,
                             const char *name)
{
    struct usage *first = &entry->first;
    struct usage now;

    if (entry->pid == 0)
        first->descriptors = count_first_descriptors(site, pid);
    SITE_AWAIT(site, (now = proc_usage(pid)).pages == first->pages,
               "%s leaks pages: it has %u, not %u", name, now.pages, first->pages);
    SITE_AWAIT(site, (now = proc_usage(pid)).descriptors <= first->descriptors,
               "%s leaks descriptors: it has %u, not %u", name, now.descriptors,
               first->descriptors);
    if (entry->pid != pid)
        first->memory_bytes = now.memory_bytes;
    entry->pid = pid;

    const int64_t growth_bytes = now.memory_bytes - first->memory_bytes;

    if (growth_bytes > MAX_GROWTH_BYTES)
        site_fail(site, "%s leaks memory: it has grown by %s", name,
                  units_bytes((double)growth_bytes).text);
    return growth_bytes;
}

int64_t check_leaks(struct site *site, struct baselines *baselines)
{
    unsigned ranks_of[LAN_MAX_STATIONS] = {0};
    int64_t max_bytes = 0;

    for (size_t job = 0; job < site->scenario->job_count; job++) {
        const struct process_group *ranks = &site->jobs[job].ranks;

        for (uint32_t rank = 0; rank < ranks->member_count; rank++) {
            struct leak_baseline *entry = &baselines->ranks[job][rank];

            ranks_of[site_agent_of(site, job, rank)]++;
            entry->first.pages = 1;
            max_bytes = clock_later(max_bytes,
                                    check_process(site, entry, ranks->members[rank].pid, "a rank"));
        }
    }
    for (uint32_t i = 0; i < site->lan.station_count; i++) {
        const struct site_daemon *daemon = &site->daemons[i];

        site_await_daemon(site, i);
        baselines->daemons[i].first.pages = ranks_of[i];
        max_bytes = clock_later(max_bytes, check_process(site, &baselines->daemons[i],
                                                         daemon->program.pid, daemon->name));
    }
    return max_bytes;
}

#include "tests/bench/health/reviews.h"

#include <stdio.h>

struct reviews reviews;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __real_job_health_review(struct job_health *job, const struct health_site *site,
                              int64_t now_ns);
void __wrap_job_health_review(struct job_health *job, const struct health_site *site,
                              int64_t now_ns);
/* NOLINTEND(bugprone-reserved-identifier) */

static int64_t read_cpu_ns(void)
{
    struct timespec time = {0};

    if (reviews.are_timed)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

void __wrap_job_health_review(struct job_health *job, const struct health_site *site,
                              int64_t now_ns)
{
    const int64_t before_ns = read_cpu_ns();

    __real_job_health_review(job, site, now_ns);

    const int64_t taken_ns = read_cpu_ns() - before_ns;
    const struct health *health = job_health_current(job);

    reviews.longest_ns = clock_later(reviews.longest_ns, taken_ns);
    reviews.all_ns += taken_ns;
    reviews.cause = health->cause;
    reviews.rank_count = health->rank_count;
    for (size_t i = 0; i < health->rank_count; i++)
        reviews.ranks[i] = health->ranks[i].rank;
    if (reviews_find_fault())
        snprintf(reviews.text, sizeof reviews.text, "%s", health->text);
}

bool reviews_find_fault(void)
{
    return health_state_of(reviews.cause) != HEALTH_OK;
}

bool reviews_name(uint32_t rank)
{
    for (size_t i = 0; i < reviews.rank_count; i++) {
        if (reviews.ranks[i] == rank)
            return true;
    }
    return false;
}

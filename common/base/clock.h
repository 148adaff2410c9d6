/* Time, as signed nanoseconds. Code that decides anything takes the time as an argument. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define NEVER_NS INT64_MAX

/* CLOCK_MONOTONIC, which the processes of one host share. */
int64_t clock_now_ns(void);

/* The same as of the kernel's last tick, a few milliseconds ago. It is quicker to read. */
int64_t clock_coarse_ns(void);

/* The time of day, which may step. */
int64_t clock_unix_ns(void);

/* Sleeps until clock_now_ns() reaches the deadline, through any signals. */
void clock_sleep_until(int64_t deadline_ns);

/* A timeout for poll() that ends no earlier than the deadline; -1 for NEVER_NS. */
int clock_timeout_ms(int64_t deadline_ns, int64_t now_ns);

static inline struct timespec clock_timespec(int64_t ns)
{
    const struct timespec time = {ns / SECOND_NS, ns % SECOND_NS};

    return time;
}

static inline double clock_seconds(int64_t ns)
{
    return (double)ns / (double)SECOND_NS;
}

static inline int64_t clock_earlier(int64_t a_ns, int64_t b_ns)
{
    return a_ns < b_ns ? a_ns : b_ns;
}

static inline int64_t clock_later(int64_t a_ns, int64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

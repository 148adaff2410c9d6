#include "plugin/transport/host/retry.h"

#include "common/base/clock.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"

/* NCCL's defaults, for sockets and queue pairs alike. */
#define DEFAULT_COUNT 34
#define DEFAULT_STEP_MS 100

/* So that the longest wait fits in nanoseconds. */
#define MAX_SETTING 1000000

static int read_setting(const char *name, int otherwise)
{
    const long number = setting_number(name, otherwise);

    if (number >= 0)
        return number < MAX_SETTING ? (int)number : MAX_SETTING;
    logger_warn("ignoring %s: %ld is negative", name, number);
    return otherwise;
}

struct retry_policy retry_policy_read(const char *count_variable, const char *step_variable)
{
    return (struct retry_policy){read_setting(count_variable, DEFAULT_COUNT),
                                 read_setting(step_variable, DEFAULT_STEP_MS) * MILLISECOND_NS};
}

struct retry_policy retry_policy_of_sockets(void)
{
    return retry_policy_read("NCCL_SOCKET_RETRY_CNT", "NCCL_SOCKET_RETRY_SLEEP_MSEC");
}

bool retry_schedule(struct retry *retry, const struct retry_policy *policy)
{
    if (retry->count >= policy->max_count)
        return false;
    retry->due_ns = clock_now_ns() + ++retry->count * policy->step_ns;
    return true;
}

bool retry_is_due(const struct retry *retry)
{
    return retry->count == 0 || clock_now_ns() >= retry->due_ns;
}

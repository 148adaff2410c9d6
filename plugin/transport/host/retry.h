/*
 * Trying a step of a connection's set-up again, on NCCL's schedule: the nth retry comes n steps of
 * time after the failure. NCCL sleeps for that; we return, and try in a later call.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct retry_policy {
    int max_count;
    int64_t step_ns;
};

/* A zeroed one has not failed yet. */
struct retry {
    int count;
    int64_t due_ns;
};

/* From two of NCCL's variables: a count, and milliseconds. The defaults last a minute. */
struct retry_policy retry_policy_read(const char *count_variable, const char *step_variable);

/* From NCCL_SOCKET_RETRY_CNT and NCCL_SOCKET_RETRY_SLEEP_MSEC. */
struct retry_policy retry_policy_of_sockets(void);

/* After a failure. False once the retries are used up. */
bool retry_schedule(struct retry *retry, const struct retry_policy *policy);

bool retry_is_due(const struct retry *retry);

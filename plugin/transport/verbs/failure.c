#include "plugin/transport/verbs/failure.h"

#include <errno.h>
#include <string.h>

bool verbs_fail(struct fault *fault, const char *action, int error_number)
{
    const char *advice = error_number == ENOMEM ? "; check `ulimit -l`" : "";

    if (error_number == ETIMEDOUT)
        advice = "; if NICs of different rails cannot reach each other, set NCCL_CROSS_NIC=0";
    fault_raise(fault, NCCL_SYSTEM_ERROR, "cannot %s: %s%s", action, strerror(error_number),
                advice);
    return false;
}

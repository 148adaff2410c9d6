/* NCCL tests sends, receives and flushes through one call, so each request begins with its test. */
#pragma once

#include "plugin/nccl/abi.h"

struct request {
    enum nccl_result (*test)(struct request *request, int *done, int *sizes);
};

static inline enum nccl_result request_test(void *posted, int *done, int *sizes)
{
    struct request *request = (struct request *)posted;

    return request->test(request, done, sizes);
}

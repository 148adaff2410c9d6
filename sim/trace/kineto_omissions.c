/* What a profiler trace shows to use the fabric, but does not say enough of to be simulated. */
#include "common/base/array.h"
#include "common/base/units.h"
#include "sim/trace/kineto.h"

#include <string.h>

static const struct {
    const char *part; /* of a kernel's name; the first that fits wins */
    int omission;     /* or -1 for kernels that stay within a host */
} foreign_kernels[] = {
    {"deep_ep::intranode", -1},         {"deep_ep::layout", -1},
    {"deep_ep::", OMITTED_DEEP_EP},     {"hybrid_ep::", OMITTED_DEEP_EP},
    {"nvshmem", OMITTED_OTHER_LIBRARY}, {"msccl", OMITTED_OTHER_LIBRARY},
    {"pplx", OMITTED_OTHER_LIBRARY},    {"mori::", OMITTED_OTHER_LIBRARY},
    {"uccl::", OMITTED_OTHER_LIBRARY},
};

static const struct {
    const char *subject;
    const char *advice;
} wording[OMISSIONS] = {
    [OMITTED_DEEP_EP] = {"of DeepEP's inter-node kernels",
                         "DeepEP uses the fabric outside NCCL, and is not modelled"},
    [OMITTED_OTHER_LIBRARY] = {"kernels of NVSHMEM, MSCCL or the like",
                               "such libraries use the fabric outside NCCL, and are not modelled"},
    [OMITTED_OTHER_BACKEND] = {"collectives of Gloo, MPI or UCC", "only NCCL's are modelled"},
    [OMITTED_XLA] = {"NCCL kernels",
                     "this is JAX's or XLA's trace, not PyTorch's, and has no sizes; log the job "
                     "with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL"},
    [OMITTED_UNNAMED] = {"NCCL kernels", "such a kernel has no size and no recorded call"},
    [OMITTED_UNSIZED] = {"collectives", "they have no size; profile with record_shapes=True"},
    [OMITTED_KIND] = {"barriers, gathers and scatters", "those kinds are not modelled"},
};

void kineto_omit(struct kineto *kineto, enum kineto_omission omission, int64_t ns)
{
    struct kineto_tally *tally = &kineto->omitted[omission];

    tally->count++;
    tally->ns = clock_earlier(tally->ns + clock_earlier(ns, TRACE_LONGEST_NS), TRACE_LONGEST_NS);
}

void kineto_check_kernel(struct kineto *kineto, const struct kineto_event *event)
{
    for (size_t i = 0; i < COUNT_OF(foreign_kernels); i++) {
        if (!strstr(event->name, foreign_kernels[i].part))
            continue;
        if (foreign_kernels[i].omission >= 0)
            kineto_omit(kineto, (enum kineto_omission)foreign_kernels[i].omission,
                        event->duration_ns);
        return;
    }
}

void kineto_say_omissions(const struct kineto *kineto)
{
    for (enum kineto_omission omission = 0; omission < OMISSIONS; omission++) {
        const struct kineto_tally *tally = &kineto->omitted[omission];

        if (tally->count == 0)
            continue;
        if (!kineto->rank->advice)
            kineto->rank->advice = wording[omission].advice;
        notes_add(&kineto->rank->notes,
                  "%s: dropped the traffic of %zu %s, and counted their %s of the %s traced as "
                  "compute: %s",
                  kineto->rank->path, tally->count, wording[omission].subject,
                  units_time(clock_seconds(tally->ns)).text,
                  units_time(clock_seconds(kineto->whole.end_ns - kineto->whole.start_ns)).text,
                  wording[omission].advice);
    }
}

// Built in place of the workload's tests where the workload cannot be.
#include "tests/support/support.h"

TEST(GpuWorkload, IsBuilt)
{
    SKIP_OUTSIDE_CI("NCCL or the CUDA runtime was not found; set NCCL_HOME and CUDA_HOME");
}

// Built in place of the tests of whole NCCL where those cannot be.
#include "tests/support/support.h"

TEST(WholeNccl, IsBuilt)
{
    SKIP_OUTSIDE_CI("NCCL, the CUDA runtime or libdw was not found; set NCCL_HOME and CUDA_HOME");
}

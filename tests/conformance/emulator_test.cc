// The emulated GPU as its users meet it. All the other tests here check its sums.
#include "tests/conformance/harness/cluster.h"

using testing::HasSubstr;

using Emulator = WholeNccl;

TEST_F(Emulator, LeavesAProgramWithoutNcclAlone)
{
    const Cluster cluster({.has_scheduler = false});
    const Outcome outcome =
        run(cluster.environment(0, {"TACTUS_EMULATOR_GPUS=many"}) + Words{kTactus, "--version"});

    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Emulator, NamesAVariableThatIsWrong)
{
    Cluster cluster({.has_scheduler = false});
    Job job =
        cluster.start({.ranks = 1, .variables = {"TACTUS_EMULATOR_GPUS=many"}, .is_bare = true});

    EXPECT_FALSE(job.finish());
    EXPECT_THAT(job.log(), testing::ContainsRegex("TACTUS_EMULATOR_GPUS: .*many"));
}

TEST_F(Emulator, SaysThatALibraryHasNoDebugInformation)
{
    const Cluster cluster({.has_scheduler = false});
    const std::string stripped = TACTUS_BUILD_DIR "/tests/lib/libstripped_nccl.so";
    const Outcome outcome =
        run(cluster.environment(0, {"LD_PRELOAD=" + kEmulator + " " + stripped}) +
            Words{kTactus, "--version"});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                HasSubstr("NCCL 2.99.1 (" + stripped + "): it has no debug information"));
}

// The short form of the chaos run. scripts/test-chaos has the whole, and shows that its checks
// bite.
#include "tests/support/support.h"

#include <algorithm>
#include <iostream>

// How soon coordination comes back depends on the machine's load, so here it is only printed.
TEST(Chaos, JobsAndDaemonsComeThroughEveryKindOfFault)
{
    if (const Outcome check = run({kTactus, "testbed", "--check"}); check.status != 0)
        SKIP_OUTSIDE_CI(check.err);

    const Outcome outcome = run({TACTUS_BUILD_DIR "/tests/bin/chaos", "-b", "110ms", "-l", "200ms",
                                 TACTUS_SOURCE_DIR "/tests/chaos/jobs.yaml"});

    if (outcome.err.find("this machine cannot run it") != std::string::npos)
        SKIP_OUTSIDE_CI(outcome.err);
    std::cout << outcome.out;
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(std::count(outcome.out.begin(), outcome.out.end(), '\n'), 18);
}

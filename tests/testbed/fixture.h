// Running `tactus testbed` on a scenario, as a user does.
#pragma once

#include "tests/support/support.h"

// The emulator is loaded ahead of the sanitizer's runtime, and NCCL has leaks of its own.
inline constexpr char kEmulatorAsanOptions[] = "verify_asan_link_order=0:detect_leaks=0";

class TestbedCommand : public testing::Test
{
protected:
    std::vector<std::string> words(const std::string &scenario, std::vector<std::string> flags = {})
    {
        flags.insert(flags.begin(), {kTactus, "testbed", scratch_.write("jobs.yaml", scenario)});
        return flags;
    }

    void expect_refusal(const std::string &scenario, const std::string &reason,
                        const std::string &ranks = "stand-in")
    {
        const Outcome outcome = run(words(scenario, {"--ranks", ranks}));

        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, testing::HasSubstr("jobs.yaml: "));
        EXPECT_THAT(outcome.err, testing::HasSubstr(reason));
    }

    const Scratch scratch_;
};

// For tests that need namespaces and, unless they ask for stand-ins, NCCL.
class Testbed : public TestbedCommand
{
protected:
    void SetUp() override
    {
        if (ranks() == "nccl")
            setenv("ASAN_OPTIONS", kEmulatorAsanOptions, 1);

        const Outcome check = run({kTactus, "testbed", "--check", "--ranks", ranks()});

        if (check.status != 0)
            SKIP_OUTSIDE_CI(check.err);
    }

    virtual std::string ranks() const
    {
        return "nccl";
    }

    Json runs(const std::string &scenario, std::vector<std::string> flags)
    {
        flags.insert(flags.end(), {"--ranks", ranks(), "--json", "--parallel", "4"});
        const Outcome outcome = run(words(scenario, flags));

        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return Json(outcome.out)["runs"];
    }
};

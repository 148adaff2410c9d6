#include "tests/support/support.h"

#include <csignal>
#include <filesystem>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
#include "agent/process_state.h"
}

TEST(ProcessState, FollowsARealProcessThatIsStoppedAndContinued)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(pause());
    EXPECT_FALSE(process_state_is_stopped(uint32_t(child)));
    kill(child, SIGSTOP);
    waitpid(child, nullptr, WUNTRACED);
    EXPECT_TRUE(process_state_is_stopped(uint32_t(child)));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    EXPECT_FALSE(process_state_is_stopped(uint32_t(child)));
}

TEST(ProcessState, IsStoppedWhileFrozenOrDumpingCore)
{
    const Scratch scratch;
    const std::string root = scratch.path();
    const process_places places = {root.c_str(), root.c_str()};
    const char *const files[][3] = {
        {"7/status", "Name:\tState:\tT\nState:\tD (disk sleep)\nCoreDumping:\t0\n",
         "State:\tD (disk sleep)\nCoreDumping:\t1\n"},
        {"job/cgroup.events", "populated 1\nfrozen 0\n", "populated 1\nfrozen 1\n"},
        {"freezer/old/freezer.state", "THAWED\n", "FROZEN\n"},
    };

    for (const char *folder : {"7", "job", "freezer/old"})
        std::filesystem::create_directories(scratch.path(folder));
    scratch.write("7/cgroup", "11:freezer:/old\n0::/job\n");
    for (const auto &[name, running, stopped] : files) {
        scratch.write(name, stopped);
        EXPECT_TRUE(process_state_is_stopped_in(&places, 7)) << name;
        scratch.write(name, running);
        EXPECT_FALSE(process_state_is_stopped_in(&places, 7)) << name;
    }
}

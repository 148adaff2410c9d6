// Who can read the scheduler's --state, and what an earlier release left there.
#include "tests/scheduler/site.h"

#include <filesystem>
#include <sys/stat.h>

class StateFile : public Site
{
protected:
    StateFile()
    {
        options.settings_path = path.c_str();
    }

    static mode_t mode_of(const std::string &file)
    {
        struct stat found = {};

        EXPECT_EQ(stat(file.c_str(), &found), 0) << file;
        return found.st_mode & ACCESSPERMS;
    }

    // It limits "llama" to 100Mbps, and keeps "bert" in the shadow mode.
    std::string write_released(const std::string &name) const
    {
        const std::string file =
            scratch.write(name, read_file(TACTUS_SOURCE_DIR "/tests/formats/settings-1/settings"));

        chmod(file.c_str(), 0664);
        return file;
    }

    const std::string path = scratch.path("state[1]");
};

TEST_F(StateFile, IsItsOwnersAloneWhateverTheUmask)
{
    start_scheduler();
    for (const mode_t mask : {0000, 0022, 0777}) {
        const mode_t before = umask(mask);

        ask({.command = REQUEST_MODE, .mode = MODE_SHADOW});
        umask(before);
        EXPECT_EQ(mode_of(path), 0600U);
        chmod(path.c_str(), 0644);
    }
}

TEST_F(StateFile, WhatAnEarlierReleaseLeftReadableIsMadePrivateAtTheStart)
{
    const std::string draft = write_released("state[1].4242.part");
    const std::string content = read_file(write_released("state[1]"));

    start_scheduler();
    EXPECT_EQ(mode_of(path), 0600U);
    EXPECT_EQ(mode_of(draft), 0600U);
    EXPECT_EQ(read_file(path), content);
}

TEST_F(StateFile, ASymbolicLinkStaysAndItsTargetIsPrivate)
{
    const std::string target = write_released("elsewhere");

    std::filesystem::create_symlink(target, path);
    start_scheduler();
    EXPECT_EQ(mode_of(target), 0600U);
    ask({.command = REQUEST_MODE, .mode = MODE_SHADOW});
    EXPECT_TRUE(std::filesystem::is_symlink(path));
}

TEST_F(StateFile, SettingsWithoutTenantsHoldForEveryJobOfTheirNameUntilOverriddenOrLifted)
{
    write_released("state[1]");
    start_scheduler();

    const Sender &alices = *start_job("llama", {"h0"}, "1000")[0];
    const Sender &bobs = *start_job("llama", {"h0"}, "2000")[0];
    const auto limits = [&] {
        pass(SECOND_NS);
        return std::pair<double, double>(alices.limit_bps(now_ns), bobs.limit_bps(now_ns));
    };

    start_job("bert", {"h0"});
    EXPECT_EQ(job_status("bert").mode, MODE_SHADOW);
    EXPECT_EQ(limits(), std::pair(100e6, 100e6));
    ASSERT_EQ(status().waiting_setting_count, 2U);
    EXPECT_STREQ(status().waiting_settings[0].tenant, "");
    ask({.command = REQUEST_LIMIT, .job = "llama", .tenant = "2000"});
    start_scheduler();
    EXPECT_EQ(limits(), std::pair(100e6, 0.0));
    ask({.command = REQUEST_LIMIT, .job = "llama", .rate_bps = 5000000, .tenant = "2000"});
    EXPECT_EQ(limits(), std::pair(100e6, 5e6));
    EXPECT_FALSE(ask({.command = REQUEST_LIMIT, .job = "llama"}).as.reply.refused);
    EXPECT_EQ(limits(), std::pair(0.0, 0.0));
    ask({.command = REQUEST_MODE, .job = "bert", .mode = MODE_UNSET});
    EXPECT_EQ(job_status("bert").mode, MODE_ACTIVE);
    EXPECT_EQ(status().waiting_setting_count, 0U);
}

// Release 0.1's limit of 100Mbps on "llama" is there too, and tenant 1003 has had it lifted.
TEST_F(StateFile, SettingsWithTenantsOpenWhole)
{
    scratch.write("state[1]",
                  read_file(TACTUS_SOURCE_DIR "/tests/formats/settings-1/added-in-0.2"));
    start_scheduler();
    for (const auto &[tenant, bps] : {std::pair{"1001", 5e6}, {"1002", 100e6}, {"1003", 0.0}})
        EXPECT_EQ(start_job("llama", {"h0"}, tenant)[0]->limit_bps(now_ns), bps) << tenant;
    start_job("eval", {"h0"}, "k8s:vision");
    EXPECT_EQ(job_status("eval").mode, MODE_OBSERVE);
}

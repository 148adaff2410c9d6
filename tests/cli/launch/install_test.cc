#include "tests/cli/launch/site.h"

#include <fstream>

using testing::HasSubstr;

struct Install : testing::Test, Site {
    // `max_bytes` kills the copy that would write more, as a full disk or a reboot might.
    Outcome install(const std::string &max_bytes = "unlimited") const
    {
        return ::run({"prlimit", "--core=0", "--fsize=" + max_bytes, CMAKE_COMMAND, "--install",
                      TACTUS_BUILD_DIR, "--component", "runtime", "--prefix", prefix});
    }

    const std::string prefix = scratch.path("my prefix");
    const std::string libraries = prefix + "/" INSTALL_LIBDIR;
    const std::string plugin = libraries + "/libnccl-net-tactus.so";
};

TEST_F(Install, GivesJobsALibraryFolderThatHoldsOnlyOurs)
{
    ASSERT_EQ(install().status, 0);
    const std::string tactus = prefix + "/bin/tactus";

    EXPECT_THAT(run({tactus, "run", "env"}).out,
                HasSubstr("LD_LIBRARY_PATH=" + libraries + "/tactus:"));
    EXPECT_THAT(
        run({tactus, "run", tactus, "doctor", "--scheduler", "none"}, {"TACTUS_SCHEDULER=x"}).out,
        testing::AllOf(HasSubstr("(" + libraries + "/tactus/libnccl-net-tactus.so)"),
                       HasSubstr("the job runs its own")));
}

TEST_F(Install, StagesUnderDestdirForAPackage)
{
    const Outcome outcome = ::run({CMAKE_COMMAND, "--install", TACTUS_BUILD_DIR, "--component",
                                   "runtime", "--prefix", prefix},
                                  {"DESTDIR=" + scratch.path("stage")});

    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(
        std::filesystem::exists(scratch.path("stage") + libraries + "/tactus/libtactus-agent.so"));
    EXPECT_FALSE(std::filesystem::exists(prefix));
}

TEST_F(Install, AnInterruptedUpgradeLeavesTheOldPluginWhole)
{
    const std::string old = "the old plugin";
    scratch.write("my prefix/" INSTALL_LIBDIR "/libnccl-net-tactus.so", old);
    std::ifstream running_job(plugin);
    // The smaller libraries that come before it are copied whole.
    const uintmax_t cut = std::filesystem::file_size(kPlugin) - 1;

    ASSERT_NE(install(std::to_string(cut)).status, 0);
    ASSERT_EQ(std::filesystem::file_size(libraries + "/.tactus-incoming/libnccl-net-tactus.so"),
              cut);
    EXPECT_EQ(read_file(plugin), old);

    ASSERT_EQ(install().status, 0);
    EXPECT_TRUE(read_file(plugin) == read_file(kPlugin));
    EXPECT_EQ(std::string(std::istreambuf_iterator<char>(running_job), {}), old);
    EXPECT_FALSE(std::filesystem::exists(libraries + "/.tactus-incoming"));
}

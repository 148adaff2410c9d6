// Which folders of the destination follow the source's mode, and which keep their own.
#include "tests/stage/stage.h"

TEST_F(Stage, LeavesSharedFoldersOpenAtEveryLevelAndClosesWhatItPutsThere)
{
    fill({{"sub/shared/file", "1"}, {"own/file", "2"}});
    for (const mode_t mode : {01777u, 02775u, 02770u, 0777u}) {
        copy = scratch.path(std::to_string(mode));
        std::filesystem::create_directories(copy + "/sub/shared");
        chmod((copy + "/sub/shared").c_str(), mode);
        for (const auto &[top_mode, file_mode] : {std::pair{0755u, 0644u}, {0700u, 0600u}}) {
            chmod(source.c_str(), top_mode);
            ASSERT_EQ(stage().status, 0);
            EXPECT_EQ(mode_of(copy), 0755u);
            EXPECT_EQ(mode_of(copy + "/sub"), 0755u);
            EXPECT_EQ(mode_of(copy + "/sub/shared"), mode);
            EXPECT_EQ(mode_of(copy + "/sub/shared/file"), file_mode);
            EXPECT_EQ(mode_of(copy + "/own"), top_mode);
        }
    }
}

TEST_F(Stage, LeavesAMountPointOpen)
{
    if (!can_mount())
        SKIP_OUTSIDE_CI("cannot make a mount namespace");
    fill({{"file", "1"}});
    chmod(source.c_str(), 0700);
    std::filesystem::create_directories(copy);
    ASSERT_EQ(stage_after_mounting("mount --bind deep/copy deep/copy").status, 0);
    EXPECT_EQ(mode_of(copy), 0755u);
    EXPECT_EQ(mode_of(copy + "/file"), 0600u);
}

TEST_F(Stage, LeavesOpenWhatIsOrHoldsAnotherUsers)
{
    fill({{"holds/file", "1"}, {"is/file", "2"}});
    ASSERT_EQ(stage().status, 0);
    for (const std::string &path :
         {scratch.write("deep/copy/holds/deep/theirs", ""), copy + "/is"}) {
        if (chown(path.c_str(), geteuid() + 1, getegid()) != 0)
            GTEST_SKIP() << "cannot give a file to another user";
    }
    chmod((copy + "/is").c_str(), 0700);
    chmod(source.c_str(), 0700);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy), 0755u);
    EXPECT_EQ(mode_of(copy + "/holds"), 0755u);
    EXPECT_EQ(mode_of(copy + "/holds/file"), 0600u);
    EXPECT_EQ(mode_of(copy + "/is/file"), 0600u);
}

TEST_F(Stage, LeavesATopWithAnotherUseOpenRunAfterRun)
{
    fill({{"folder/file", "1"}, {"file", "2"}});
    chmod(source.c_str(), 0700);
    scratch.write("deep/copy/unrelated", "3");
    for (int turn = 0; turn < (can_mark() ? 2 : 1); turn++) {
        ASSERT_EQ(stage().status, 0);
        EXPECT_EQ(mode_of(copy), 0755u);
        EXPECT_EQ(mode_of(copy + "/folder"), 0700u);
        EXPECT_EQ(mode_of(copy + "/file"), 0600u);
    }
}

TEST_F(Stage, TightensAnUnmarkedCopyThatHoldsALeftover)
{
    fill({{"file", "1"}});
    scratch.write("deep/copy/file", "1");
    scratch.write("deep/copy/old", "2");
    chmod(source.c_str(), 0700);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy), 0700u);
}

TEST_F(Stage, TightensItsOwnCopyThoughThatIsSetgidAndHoldsOnlyLeftovers)
{
    if (!can_mark())
        GTEST_SKIP() << "cannot set an attribute";
    fill({{"sub/old", "1"}});
    std::filesystem::create_directory(scratch.path("deep"));
    chmod(scratch.path("deep").c_str(), 02775);
    ASSERT_EQ(stage().status, 0);
    std::filesystem::remove_all(source + "/sub");
    fill({{"new", "2"}});
    chmod(source.c_str(), 0700);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy), 02700u);
}

TEST_F(Stage, ClosesAFolderThatWasMadeForItOnceTheSourceIsClosedToIt)
{
    const Words unprivileged =
        geteuid() == 0 ? Words{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
                       : Words{};

    if (!can_mark() || stage({"--help"}, unprivileged).status != 0)
        GTEST_SKIP() << "cannot set an attribute, or give up root's rights";
    fill({{"file", "1"}});
    std::filesystem::create_directories(copy);
    ASSERT_EQ(stage().status, 0);
    ASSERT_EQ(mode_of(copy), 0755u);
    chmod(source.c_str(), 0);
    EXPECT_THAT(stage({}, unprivileged).err, HasSubstr("Permission denied"));
    chmod(source.c_str(), 0700);
    EXPECT_EQ(mode_of(copy), 0700u);
}

// A copy is no more open to others than its original.
#include "tests/stage/stage.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

TEST_F(Stage, KeepsPermissionsAndTimes)
{
    using std::filesystem::perms;

    fill({{"private/tool", "1"}});
    chmod((source + "/private/tool").c_str(), 04500);
    chmod((source + "/private").c_str(), 0700);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(std::filesystem::status(copy + "/private").permissions(), perms(0700));
    EXPECT_EQ(std::filesystem::status(copy + "/private/tool").permissions(), perms(0500));
    EXPECT_EQ(std::filesystem::last_write_time(copy + "/private/tool"),
              std::filesystem::last_write_time(source + "/private/tool"));
}

TEST_F(Stage, TightensCopiesThatAreUpToDateButOpensNoneToOthers)
{
    fill({{"folder/file", "1"}, {"tool", "2"}});
    ASSERT_EQ(stage().status, 0);
    chmod(source.c_str(), 0750);
    chmod((source + "/folder").c_str(), 0700);
    chmod((source + "/folder/file").c_str(), 0440);
    chmod((source + "/tool").c_str(), 0755);
    chmod((copy + "/tool").c_str(), 0600);

    EXPECT_THAT(stage().out, HasSubstr("2 up to date"));
    EXPECT_EQ(mode_of(copy), 0750u);
    EXPECT_EQ(mode_of(copy + "/folder"), 0700u);
    EXPECT_EQ(mode_of(copy + "/folder/file"), 0440u);
    EXPECT_EQ(mode_of(copy + "/tool"), 0700u);
}

TEST_F(Stage, ClosesAllThatIsPrivateBeforeItCopiesAByte)
{
    fill({{"large", large}});
    stage_until_killed();
    std::ifstream reader(leftover(".part"));

    scratch.write("deep/copy/large", "old");
    scribble(source + "/large");
    chmod(source.c_str(), 0711);
    chmod((source + "/large").c_str(), 0600);
    std::vector<mode_t> modes;

    stage_here([&](uint64_t) {
        if (modes.empty())
            modes = {mode_of(copy), mode_of(copy + "/large"), mode_of(leftover(".part"))};
    });
    EXPECT_THAT(modes, ElementsAre(0711u, 0600u, 0600u));
    EXPECT_TRUE(tree(copy) == tree(source));

    std::string word(8, '\0');

    reader.read(word.data(), 8);
    EXPECT_EQ(word, large.substr(0, 8));
}

TEST_F(Stage, ClosesWhatOnlyAFolderAboveTheSourceProtects)
{
    const std::string file = scratch.write("home/data/file", "1");

    chmod(scratch.path("home").c_str(), 0700);
    fill({{"public", "2"}});
    std::filesystem::create_symlink(file, source + "/link");
    std::filesystem::create_symlink("../home/data", source + "/folder");
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy), 0755u);
    EXPECT_EQ(mode_of(copy + "/public"), 0644u);
    EXPECT_EQ(mode_of(copy + "/link"), 0600u);
    EXPECT_EQ(mode_of(copy + "/folder"), 0700u);

    source = file;
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy + "/file"), 0600u);

    source = scratch.path("home/data");
    for (const auto &[place, mode] : {std::pair{"outside", 0700u}, {"home/inside", 0755u}}) {
        copy = scratch.path(place);
        ASSERT_EQ(stage().status, 0);
        EXPECT_EQ(mode_of(copy), mode) << place;
    }
}

TEST_F(Stage, KeepsACopyOpenToTheGroupThatCanReachItsSource)
{
    const gid_t team = getegid() + 1;

    scratch.write("team/data/file", "1");
    source = scratch.path("team/data");
    ASSERT_EQ(stage().status, 0);
    chmod(scratch.path("team").c_str(), 0750);
    if (chown(scratch.path("team").c_str(), geteuid(), team) != 0)
        GTEST_SKIP() << "cannot give a folder to another group";
    for (const char *place : {"deep/copy", "new"}) {
        copy = scratch.path(place);
        ASSERT_EQ(stage().status, 0);
        EXPECT_EQ(mode_of(copy), 0750u) << place;
        EXPECT_EQ(status_of(copy).st_gid, team) << place;
        EXPECT_EQ(mode_of(copy + "/file"), 0644u) << place;
    }
}

TEST_F(Stage, ReplacesACopyWhoseOwnerMayNotReadTheSource)
{
    fill({{"private", "1"}, {"group's", "2"}, {"public", "3"}});
    chmod((source + "/private").c_str(), 0600);
    chmod((source + "/group's").c_str(), 0640);
    ASSERT_EQ(stage().status, 0);
    for (const char *name : {"/private", "/group's", "/public"}) {
        if (chown((copy + name).c_str(), geteuid() + 1, getegid()) != 0)
            GTEST_SKIP() << "cannot give a file to another user";
    }
    EXPECT_THAT(stage().out, HasSubstr("1 up to date"));
    EXPECT_EQ(status_of(copy + "/private").st_uid, geteuid());
    EXPECT_EQ(status_of(copy + "/group's").st_uid, geteuid());
}

TEST_F(Stage, GivesNoOtherGroupWhatOnlyTheSourcesMayHave)
{
    const gid_t team = getegid() + 1;

    fill({{"file", "1"}});
    chmod((source + "/file").c_str(), 0640);
    if (chown((source + "/file").c_str(), geteuid(), team) != 0)
        GTEST_SKIP() << "cannot give a file to another group";
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(status_of(copy + "/file").st_gid, team);
    EXPECT_EQ(mode_of(copy + "/file"), 0640u);

    ASSERT_EQ(chown((source + "/file").c_str(), geteuid(), team + 1), 0);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy + "/file"), 0600u);
}

TEST_F(Stage, GivesNoOneWhatAnAclDeniesThem)
{
    const uint32_t no_one = ACL_UNDEFINED_ID;
    const struct {
        posix_acl_xattr_header header;
        posix_acl_xattr_entry entries[5];
    } all_but_one = {{POSIX_ACL_XATTR_VERSION},
                     {{ACL_USER_OBJ, ACL_READ | ACL_WRITE, no_one},
                      {ACL_USER, 0, geteuid() + 1},
                      {ACL_GROUP_OBJ, ACL_READ, no_one},
                      {ACL_MASK, ACL_READ, no_one},
                      {ACL_OTHER, ACL_READ, no_one}}};

    fill({{"file", "1"}});
    if (setxattr((source + "/file").c_str(), "system.posix_acl_access", &all_but_one,
                 sizeof all_but_one, 0) != 0)
        GTEST_SKIP() << "cannot set an ACL";
    ASSERT_EQ(mode_of(source + "/file"), 0644u);
    ASSERT_EQ(stage().status, 0);
    EXPECT_EQ(mode_of(copy + "/file"), 0600u);
}

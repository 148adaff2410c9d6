// A copy is no more open to others than its original.
#include "tests/cli/staging/stage.h"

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

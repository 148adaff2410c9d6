// A copy that `tactus stage` makes, resumes or keeps holds what its source does.
#include "tests/cli/staging/stage.h"

TEST_F(Stage, SkipsWhatIsUpToDateAndLeavesOtherFilesAlone)
{
    fill({{"same", "1"}, {"longer", "2"}, {"newer", "3"}});
    ASSERT_EQ(stage().status, 0);
    fill({{"longer", "22"}, {"newer", "4"}});
    std::filesystem::last_write_time(source + "/longer",
                                     std::filesystem::last_write_time(copy + "/longer"));
    std::filesystem::last_write_time(source + "/newer", {});
    scratch.write("deep/copy/own", "5");

    EXPECT_THAT(stage().out, AllOf(HasSubstr("Copied 2 files, 3B"), HasSubstr("1 up to date")));
    EXPECT_EQ(tree(copy), (Tree{{"same", "1"}, {"longer", "22"}, {"newer", "4"}, {"own", "5"}}));
}

TEST_F(Stage, ResumesAFileAfterAKill)
{
    fill({{"large", large}});
    stage_until_killed();
    EXPECT_FALSE(std::filesystem::exists(copy + "/large"));

    const staging_tally tally = stage_here([](uint64_t) {});

    EXPECT_GE(tally.resumed_bytes, kBlock);
    EXPECT_EQ(tally.resumed_bytes + tally.moved_bytes, large.size());
    EXPECT_TRUE(tree(copy) == (Tree{{"large", large}}));
}

TEST_F(Stage, StartsAgainIfEitherSideHasChangedSinceAKill)
{
    for (const bool is_source : {true, false}) {
        std::filesystem::remove_all(copy);
        fill({{"large", large}});
        stage_until_killed();
        scribble(is_source ? source + "/large" : leftover(".part"));

        EXPECT_EQ(stage_here([](uint64_t) {}).moved_bytes, large.size());
        EXPECT_TRUE(tree(copy) == tree(source));
    }
}

TEST_F(Stage, KeepsTheOldCopyOfASourceThatChanges)
{
    fill({{"large", large}});
    scratch.write("deep/copy/large", "old");
    std::filesystem::last_write_time(source + "/large", {});
    stage_meddling_once([&] { scribble(source + "/large"); });
    EXPECT_THAT(faults, ElementsAre("large: it changed while it was being copied"));
    EXPECT_TRUE(tree(copy) == (Tree{{"large", "old"}}));
}

TEST_F(Stage, LeavesNothingOfASourceThatShrinksOrVanishes)
{
    fill({{"large", large}});
    stage_meddling_once([&] { std::filesystem::resize_file(source + "/large", 10); });
    fill({{"large", large}});
    stage_meddling_once([&] { std::filesystem::remove(source + "/large"); });
    EXPECT_THAT(faults, ElementsAre(HasSubstr("it changed"), HasSubstr("it was removed")));
    EXPECT_TRUE(tree(copy).empty());
}

TEST_F(Stage, DoesNotNameACopyThatReadsBackWrong)
{
    int calls = 0;

    fill({{"file", noise(100)}});
    // The first call follows the read, and the second the write.
    stage_here([&](uint64_t) {
        if (++calls == 2)
            scribble(leftover(".part"));
    });
    EXPECT_THAT(faults, ElementsAre(HasSubstr("differs from what was written")));
    EXPECT_TRUE(tree(copy).empty());
}

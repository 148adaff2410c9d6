// A copy that `tactus stage` makes, resumes or keeps holds what its source does.
#include "tests/stage/stage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/xattr.h>

extern "C" {
#include "stage/filesystem.h"
}

// A mapping whose first page is dirty, so that writing to it moves none of the file's times.
class DirtyPage
{
public:
    explicit DirtyPage(const std::string &path)
    {
        const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);

        byte = static_cast<char *>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
        close(fd);
        change();
    }

    ~DirtyPage()
    {
        munmap(byte, 1);
    }

    DirtyPage(const DirtyPage &) = delete;

    void change()
    {
        ++*byte;
    }

private:
    char *byte;
};

class StageContent : public Stage
{
protected:
    // Until then, the times of what was just written prove nothing.
    static void let_the_clock_tick()
    {
        timespec fine;
        timespec coarse;

        clock_gettime(CLOCK_REALTIME, &fine);
        EXPECT_TRUE(eventually([&] {
            clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
            return std::tie(coarse.tv_sec, coarse.tv_nsec) > std::tie(fine.tv_sec, fine.tv_nsec);
        }));
    }

    static void scribble_unseen(const std::string &path)
    {
        const auto time = std::filesystem::last_write_time(path);

        scribble(path);
        std::filesystem::last_write_time(path, time);
    }

    bool can_keep_receipts() const
    {
        const int fd = open(source.c_str(), O_RDONLY | O_CLOEXEC);
        const bool can =
            filesystem_kind_of(fd) == FILESYSTEM_DISK && fsetxattr(fd, "user.probe", "", 0, 0) == 0;

        close(fd);
        return can;
    }
};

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

TEST_F(StageContent, SeesAChangeOnEitherSideThatKeepsSizeAndTime)
{
    for (const std::string &side : {source, copy}) {
        fill({{"large", large}, {"small", "12345678"}});
        let_the_clock_tick();
        ASSERT_EQ(stage().status, 0);
        scribble_unseen(side + "/large");
        scribble_unseen(side + "/small");

        EXPECT_THAT(stage().out, HasSubstr("Copied 2 files")) << side;
        EXPECT_TRUE(tree(copy) == tree(source)) << side;
    }
}

TEST_F(StageContent, SeesAWriteToAMappedPageOnEitherSide)
{
    for (const std::string &side : {source, copy}) {
        fill({{"large", large}});
        ASSERT_EQ(stage().status, 0);
        const auto time = std::filesystem::last_write_time(source + "/large");
        DirtyPage page(side + "/large");

        // Both sides are then alike again, in content and in time.
        for (int i = 0; i < 255; i++)
            page.change();
        std::filesystem::last_write_time(side + "/large", time);
        let_the_clock_tick();
        ASSERT_THAT(stage().out, HasSubstr("1 up to date"));
        page.change();

        EXPECT_THAT(stage().out, HasSubstr("Copied 1 file")) << side;
        EXPECT_TRUE(tree(copy) == tree(source)) << side;
    }
}

TEST_F(StageContent, NamesNoCopyOfASourceWhoseMappedPageChangesMeanwhile)
{
    fill({{"large", large}});
    DirtyPage page(source + "/large");

    let_the_clock_tick();
    stage_meddling_once([&] { page.change(); });
    EXPECT_THAT(faults, ElementsAre("large: it changed while it was being copied"));
    EXPECT_TRUE(tree(copy).empty());
}

TEST_F(StageContent, ResumesAMappedSourceOnlyIfItsBytesAreUnchanged)
{
    fill({{"large", large}});
    DirtyPage page(source + "/large");

    let_the_clock_tick();
    for (const bool changes : {false, true}) {
        std::filesystem::remove_all(copy);
        stage_until_killed();
        if (changes)
            page.change();

        EXPECT_EQ(stage_here([](uint64_t) {}).resumed_bytes == 0, changes);
        EXPECT_TRUE(tree(copy) == tree(source));
    }
}

TEST_F(StageContent, DoesNotReadASourceThatIsProvedUnchanged)
{
    fill({{"large", large}});
    if (!can_keep_receipts())
        GTEST_SKIP() << "the scratch folder is not on ext4, XFS or btrfs";
    let_the_clock_tick();
    ASSERT_EQ(stage().status, 0);

    // A change of mode makes a new version, which is compared once.
    for (const size_t compared_bytes : {size_t(0), large.size(), size_t(0)}) {
        if (compared_bytes > 0)
            chmod((source + "/large").c_str(), 0600);
        let_the_clock_tick();
        const staging_tally tally =
            stage_here([](uint64_t) {}, nullptr, clock_now_ns() + SECOND_NS);

        EXPECT_EQ(tally.current_files, 1u);
        EXPECT_EQ(tally.compared_bytes, compared_bytes);
        EXPECT_EQ(tally.planned_bytes, compared_bytes);
    }
}

TEST_F(StageContent, ReadsNeitherSideWhenToldToTrustTimes)
{
    fill({{"file", "12345678"}});
    ASSERT_EQ(stage().status, 0);
    EXPECT_THAT(stage({"--direction", "write"}).out, HasSubstr("read 8B to compare; 1 up to date"));
    scribble_unseen(source + "/file");
    EXPECT_THAT(stage({"--trust-times"}).out, HasSubstr("1 up to date"));
}

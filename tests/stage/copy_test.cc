// What `tactus stage` copies, what it reports, and how it is called.
#include "tests/stage/stage.h"

TEST_F(Stage, CopiesATreeWhateverItsNames)
{
    const Tree files = {{"a/b/large", large},    {"empty", ""},       {"-rf", "1"},
                        {" two\nlines ", "2"},   {"\xff\xfe/é", "3"}, {".hidden", "4"},
                        {"back\\slash", "5"},    {"...", "6"},        {std::string(255, 'n'), "7"},
                        {"block", noise(kBlock)}};

    fill(files);
    std::filesystem::create_directory(source + "/hollow");
    const Outcome outcome = stage();

    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("Copied 10 files"));
    EXPECT_THAT(outcome.err, HasSubstr("runs uncoordinated"));
    EXPECT_TRUE(tree(copy) == files);
    EXPECT_TRUE(std::filesystem::is_directory(copy + "/hollow"));
}

TEST_F(Stage, CopiesMoreFilesThanItMayOpen)
{
    for (int i = 0; i < 600; i++)
        scratch.write("source/" + std::to_string(i % 7) + "/" + std::to_string(i),
                      std::to_string(i));
    EXPECT_EQ(stage({}, {"prlimit", "--nofile=240"}).status, 0);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(Stage, CopiesOneFileIntoTheDestination)
{
    source = scratch.write("checkpoint", "weights");
    EXPECT_EQ(stage({"--direction", "write"}).status, 0);
    EXPECT_EQ(tree(copy), (Tree{{"checkpoint", "weights"}}));
}

TEST_F(Stage, NeverWritesThroughALinkUnderAnUnfinishedName)
{
    fill({{"large", large}});
    const std::string victim = scratch.write("victim", "safe");
    std::string partial;

    stage_meddling_once([&] { partial = leftover(".part"); });
    for (const auto make_link : {link, symlink}) {
        std::filesystem::remove(copy + "/large");
        ASSERT_EQ(make_link(victim.c_str(), partial.c_str()), 0);
        EXPECT_EQ(stage().status, 0);
        EXPECT_TRUE(read_file(victim) == "safe");
        EXPECT_TRUE(tree(copy) == tree(source));
    }
}

TEST_F(Stage, NeverWritesInAForeignUnfinishedCopy)
{
    fill({{"large", large}});
    stage_until_killed();
    std::ifstream foreign(leftover(".part"));

    if (chown(leftover(".part").c_str(), geteuid() + 1, getegid()) != 0)
        GTEST_SKIP() << "cannot give a file away";
    EXPECT_EQ(stage_here([](uint64_t) {}).resumed_bytes, 0u);
    EXPECT_LT(size_t(foreign.seekg(0, std::ios::end).tellg()), large.size());
    EXPECT_TRUE(tree(copy) == tree(source));
}

TEST_F(Stage, NamesAFolderThatVanishesBeforeItIsRead)
{
    fill({{"folder/file", "1"}});
    stage_here([&](uint64_t) { std::filesystem::remove_all(source + "/folder"); });
    EXPECT_THAT(faults, ElementsAre("folder: it was removed while it was being copied"));
}

TEST_F(Stage, NamesACopyWhileItPassesOverOthers)
{
    int calls = 0;

    fill({{"old", ""}});
    ASSERT_EQ(stage().status, 0);
    fill({{"new", ""}});
    // An empty file makes one call.
    const auto watch = [&](uint64_t) {
        if (++calls == 1)
            usleep(260000); // a batch is then due by its age
        else
            EXPECT_TRUE(eventually([&] { return std::filesystem::exists(copy + "/new"); }));
    };
    stage_here(watch, scratch.write("list", "new\nold\n").c_str());
    EXPECT_EQ(calls, 2);
}

TEST_F(Stage, AFullDiskGetsOnlyWholeFiles)
{
    if (!can_mount())
        SKIP_OUTSIDE_CI("cannot make a mount namespace");
    fill({{"large", large}, {"medium", noise(kBlock)}, {"small", "1"}});
    std::filesystem::create_directories(copy);
    const Tree before = tree(source);
    const Outcome outcome = stage(
        {"--quiet", "--list", scratch.write("list", "large\nmedium\nsmall\n")},
        {"unshare", "-rm", "sh", "-c",
         R"(mount -t tmpfs -o size=256k none "$0" && "$@"; s=$?; ls -A "$0"; exit $s)", copy});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.out, "small\n");
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("large was not copied: cannot write: No space"),
                                   HasSubstr("medium was not copied: cannot write: No space")));
    EXPECT_TRUE(tree(source) == before);
}

TEST_F(Stage, SurvivesALimitOnTheSizeOfFiles)
{
    fill({{"large", large}, {"small", "1"}});
    EXPECT_THAT(stage({}, {"prlimit", "--fsize=2000000"}).err, HasSubstr("large was not copied"));
    EXPECT_TRUE(tree(copy) == (Tree{{"small", "1"}}));
}

TEST_F(Stage, NamesWhatItCannotReadAndCopiesTheRest)
{
    // In a user namespace with no mapping, even root is bound by permissions.
    const Words launcher = geteuid() == 0 ? Words{"unshare", "-U"} : Words{};

    if (geteuid() == 0 && run({"unshare", "-U", "true"}).status != 0)
        SKIP_OUTSIDE_CI("cannot give up root's powers");
    fill({{"sec\033ret", "1"}, {"shut/file", "2"}, {"open", "3"}});
    chmod((source + "/sec\033ret").c_str(), 0);
    chmod((source + "/shut").c_str(), 0);
    mkfifo((source + "/fifo").c_str(), 0600);
    std::filesystem::create_symlink("nowhere", source + "/dangling");
    const Outcome outcome = stage({}, launcher);

    chmod((source + "/shut").c_str(), 0700);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("4 not copied"));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("sec?ret was not copied: cannot open: Permission"),
                                   HasSubstr("shut was not copied: Permission"),
                                   HasSubstr("fifo was not copied: it is neither"),
                                   HasSubstr("dangling was not copied")));
    EXPECT_EQ(tree(copy), (Tree{{"open", "3"}}));
}

TEST_F(Stage, CopiesWhatTheSourcesLinksLeadToButFollowsNoLoop)
{
    fill({{"a/file", "1"}});
    std::filesystem::create_symlink(scratch.write("blobs/x", "2"), source + "/link");
    std::filesystem::create_symlink("../blobs", source + "/folder");
    std::filesystem::create_symlink("..", source + "/a/up");
    std::filesystem::create_directories(copy + "/a");
    std::filesystem::create_symlink(copy + "/a", source + "/a/ahead");

    EXPECT_THAT(stage().err, AllOf(HasSubstr("a/up was not copied: it leads back"),
                                   HasSubstr("a/ahead was not copied: it leads into the dest")));
    EXPECT_EQ(tree(copy), (Tree{{"a/file", "1"}, {"link", "2"}, {"folder/x", "2"}}));
    EXPECT_FALSE(std::filesystem::is_symlink(copy + "/link"));
}

TEST_F(Stage, NeverWritesThroughALinkInTheDestination)
{
    fill({{"folder/file", "1"}, {"file", "2"}, {"taken", "3"}});
    const std::string victim = scratch.write("outside/file", "safe");
    std::filesystem::create_directories(copy + "/taken");
    std::filesystem::create_symlink(scratch.path("outside"), copy + "/folder");
    std::filesystem::create_symlink(victim, copy + "/file");

    for (const Outcome &outcome : {stage(), stage_list("folder/file\nfile\ntaken\n")}) {
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, AllOf(HasSubstr("folder/file was not copied: in the destination"),
                                       HasSubstr("taken was not copied")));
    }
    EXPECT_EQ(tree(scratch.path("outside")), (Tree{{"file", "safe"}}));
    EXPECT_EQ(tree(copy), (Tree{{"file", "2"}}));
}

TEST_F(Stage, PlansForADeadlineByWhatIsLeftToCopyOrCompare)
{
    fill({{"done", "1"}});
    ASSERT_EQ(stage().status, 0);
    fill({{"a/b", "22"}, {"c", "4444"}});
    EXPECT_EQ(stage_here([](uint64_t) {}, nullptr, clock_now_ns() + SECOND_NS).planned_bytes, 7u);
    EXPECT_THAT(stage({"--by", "1ns"}).err, HasSubstr("after the deadline"));
}

TEST_F(Stage, ShowsProgress)
{
    fill({{"a", "1"}});
    // The list overfills the pipe and then pauses, so that the first line is due by its end.
    const std::string script = R"({ yes '' | head -c 200000; sleep 1; echo a; } | "$@")";

    EXPECT_THAT(
        command({"sh", "-c", script, "sh", kTactus, "stage", source, copy, "--list", "-"}).err,
        testing::ContainsRegex("[01]B at .*bps, [01] files? ready"));
}

TEST_F(Stage, MakesNothingAfterAWrongCallOrWithoutItsInput)
{
    EXPECT_THAT(stage().err, HasSubstr("source: cannot open"));
    fill({{"a", "1"}});
    EXPECT_EQ(stage({"--list", scratch.path("missing")}).status, 1);
    EXPECT_EQ(stage({"--by", "10"}).status, 2);
    EXPECT_EQ(stage({"--direction", "up"}).status, 2);
    EXPECT_EQ(stage({"--by", "1s", "--list", "-"}).status, 2);
    EXPECT_EQ(command({kTactus, "stage", source, ""}).status, 2);
    EXPECT_EQ(run({kTactus, "stage", source, copy}).status, 2);
    EXPECT_FALSE(std::filesystem::exists(copy));
}

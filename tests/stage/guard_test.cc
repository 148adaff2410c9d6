// `tactus stage` never changes its source.
#include "tests/stage/stage.h"

TEST_F(Stage, NeverWritesInTheSource)
{
    const Tree files = {{"file", "1"}, {"source/file", "22"}};

    fill(files);
    std::filesystem::create_symlink(source, scratch.path("alias"));
    for (const char *place : {"source", "source/new/copy", "alias/new", "new/../source/new", ""}) {
        copy = scratch.path(place);
        const Outcome outcome = stage();

        EXPECT_EQ(outcome.status, 1) << place;
        EXPECT_THAT(outcome.err, HasSubstr(" in the source"));
        EXPECT_EQ(tree(source), files);
        EXPECT_FALSE(std::filesystem::exists(source + "/new"));
    }
}

TEST_F(Stage, RefusesToCopyOneFileOntoItself)
{
    copy = source;
    fill({{"file", "1"}});
    std::filesystem::create_symlink("file", copy + "/link");
    for (const char *name : {"/file", "/link"}) {
        source = copy + name;
        const Outcome outcome = stage();

        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, HasSubstr("itself is there"));
    }
    EXPECT_TRUE(std::filesystem::is_symlink(source));
}

TEST_F(Stage, NeverWritesInTheSourceThroughAMount)
{
    const Tree files = {{"file", "1"}, {"in ner/file", "22"}, {"sub/file", "333"}};

    if (!can_mount())
        SKIP_OUTSIDE_CI("cannot make a mount namespace");
    fill(files);
    std::filesystem::create_directories(copy + "/sub");
    for (const char *script :
         {"mount --bind 'source/in ner' deep/copy", "mount --bind 'source/in ner' deep",
          "mount --bind 'source/in ner' deep/copy/sub"}) {
        for (const Words &flags :
             {Words{}, Words{"--list", scratch.write("list", "file\nsub/file\n")}}) {
            const Outcome outcome = stage_after_mounting(script, flags);

            EXPECT_EQ(outcome.status, 1) << script;
            EXPECT_THAT(outcome.err, HasSubstr(" in the source")) << script;
            EXPECT_EQ(tree(source), files) << script;
        }
    }
}

TEST_F(Stage, NeverChangesWhatIsMountedInTheSource)
{
    if (!can_mount())
        SKIP_OUTSIDE_CI("cannot make a mount namespace");
    fill({{"sub/file", "1"}, {"point/hidden", ""}, {"stub", ""}});
    const std::string mounted = scratch.write("deep/copy/sub/file", "22");

    chmod((source + "/sub/file").c_str(), 0600);
    for (const char *script :
         {"mount --bind deep source/point", "mount --bind deep/copy source/point",
          "mount --bind deep/copy/sub source/point",
          "mount --bind deep/copy/sub/file source/stub"}) {
        EXPECT_EQ(stage_after_mounting(script).status, 1) << script;
        EXPECT_EQ(read_file(mounted), "22") << script;
        EXPECT_EQ(mode_of(mounted), 0644u) << script;
    }
}

TEST_F(Stage, CopiesBetweenMountsThatDoNotOverlap)
{
    if (!can_mount())
        SKIP_OUTSIDE_CI("cannot make a mount namespace");
    fill({{"sub/file", "1"}});
    scratch.write("source 2/sub/file", "old");
    std::filesystem::create_directories(copy);
    EXPECT_EQ(stage_after_mounting("mount --bind source source; mount --bind 'source 2' deep/copy")
                  .status,
              0);
    EXPECT_EQ(tree(scratch.path("source 2")), tree(source));
}

TEST_F(Stage, NeverWritesInTheSourceThroughAnOverlay)
{
    const Tree files = {{"file", "1"}, {"in ner/file", "22"}};
    const auto stage_over = [&](const std::string &layers, const char *point, const char *place) {
        copy = scratch.path(place);
        return stage_after_mounting("mkdir -p low up work view; mount -t overlay overlay -o \"" +
                                    layers + ",workdir=work\" " + point +
                                    "; set -- timeout 20 \"$@\"");
    };

    fill(files);
    if (stage_after_mounting("mkdir low up work view; mount -t overlay overlay -o "
                             "lowerdir=low,upperdir=up,workdir=work view; exit")
            .status != 0)
        GTEST_SKIP() << "cannot mount an overlay";
    scratch.write("up/in ner/file", "22");
    scratch.write("up/file", "1");
    for (const Outcome &outcome :
         {stage_over("lowerdir=low,upperdir=$PWD/source/in ner", "view", "view"),
          stage_over("lowerdir=low,upperdir=source/in ner", "view", "view/new"),
          stage_over("lowerdir=low,upperdir=$PWD/up", "source", "up/in ner"),
          stage_over("lowerdir=view:low,upperdir=up", "source", "low/new")}) {
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, HasSubstr(" in the source"));
    }
    EXPECT_EQ(tree(source), files);
    EXPECT_EQ(tree(scratch.path("up")), files);
    EXPECT_TRUE(std::filesystem::is_empty(scratch.path("low")));
    // Writes to an overlay never reach a lower layer.
    fill({{"file", "333"}});
    EXPECT_EQ(stage_over("lowerdir=source,upperdir=up", "view", "view").status, 0);
    EXPECT_EQ(tree(scratch.path("up")), tree(source));
    // The kernel leaves it with mode 0, which only root could clear away with the rest.
    rmdir(scratch.path("work/work").c_str());
}

TEST_F(Stage, NeverReplacesWhatALinkInTheSourceLeadsToOrThrough)
{
    fill({{"file", "1"}, {"hop", "2"}, {"sub/file", "3"}, {"free", "4"}});
    scratch.write("deep/copy/free", "old");
    std::filesystem::create_symlink(scratch.write("deep/copy/file", "55"), source + "/to file");
    std::filesystem::create_symlink(scratch.write("outside", "66"), copy + "/hop");
    std::filesystem::create_symlink("../deep/copy/hop", source + "/to hop");
    scratch.write("deep/copy/sub/file", "77");
    std::filesystem::create_symlink(copy + "/sub", source + "/to sub");
    const Tree before = tree(source);
    const std::string list =
        scratch.write("list", "file\nhop\nsub/file\nfree\nto file\nto hop\nto sub/file\n");

    for (const Outcome &outcome :
         {stage(), stage({"--list", list}),
          stage({"--list", "-"}, {"sh", "-c", R"(cat "$0" | "$@")", list})}) {
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, HasSubstr("hop was not copied: a link or a mount in the source"));
    }
    EXPECT_EQ(tree(source), before);
    EXPECT_EQ(read_file(source + "/to sub/file"), "77");
    EXPECT_EQ(read_file(copy + "/free"), "4");
}

TEST_F(Stage, NeverChangesASourceThroughAHardLink)
{
    const Tree files = {{"a", large}, {"b", noise(2 * kBlock)}, {"open", "1"}, {"shut", "1"}};

    fill(files);
    chmod((source + "/shut").c_str(), 0600);
    std::filesystem::last_write_time(source + "/shut",
                                     std::filesystem::last_write_time(source + "/open"));
    std::filesystem::create_directories(copy);
    for (const auto &[from, to] : Tree{{"/a", "/b"}, {"/b", "/a"}, {"/open", "/shut"}})
        std::filesystem::create_hard_link(source + from, copy + to);

    EXPECT_EQ(stage().status, 0);
    EXPECT_TRUE(tree(source) == files);
    EXPECT_TRUE(tree(copy) == files);
    EXPECT_EQ(mode_of(source + "/open"), 0644u);
    EXPECT_EQ(mode_of(copy + "/shut"), 0600u);
}

// `tactus stage` never changes its source.
#include "tests/cli/staging/stage.h"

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

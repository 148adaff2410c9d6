// Lists of files to stage.
#include "tests/stage/stage.h"

TEST_F(Stage, AListCannotLeadOutOfEitherFolder)
{
    fill({{"a/file", "1"}});
    const std::string outside = scratch.write("outside", "2");
    const Outcome outcome = stage_list("../outside\na/../../outside\n" + outside + "\n" + source +
                                       "/../outside\n..\\outside\nmissing\na/file\n");

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("6 not copied"));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("list:2: a path may not hold \"..\""),
                                   HasSubstr("list:3: it is not in the source"),
                                   HasSubstr("missing was not copied")));
    EXPECT_EQ(tree(scratch.path("deep")), (Tree{{"copy/a/file", "1"}}));
}

TEST_F(Stage, NeverReplacesItsOwnList)
{
    fill({{"a", "1"}, {"list", "another"}});
    const Outcome outcome = stage({"--list", scratch.write("deep/copy/list", "a\nlist\n")});

    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("would replace the list"));
    EXPECT_EQ(tree(copy), (Tree{{"a", "1"}, {"list", "a\nlist\n"}}));
}

TEST_F(Stage, ReadsAListInItsOrderAndEachFileOnce)
{
    std::vector<uint64_t> totals;

    fill({{"a", "1"}, {"b", "22"}, {"c", "4444"}, {"folder/unlisted", "8"}});
    const staging_tally tally = stage_here([&](uint64_t bytes) { totals.push_back(bytes); },
                                           scratch.write("list", "c\na\nc\nfolder\nb\n").c_str());

    totals.erase(std::unique(totals.begin(), totals.end()), totals.end());
    EXPECT_THAT(totals, ElementsAre(4, 5, 7));
    EXPECT_EQ(tally.listed_folders, 1u);
    EXPECT_THAT(faults, IsEmpty());
    EXPECT_EQ(tree(copy), (Tree{{"a", "1"}, {"b", "22"}, {"c", "4444"}}));
}

TEST_F(Stage, ReadsListsAsPeopleSaveThem)
{
    using namespace std::string_literals;
    const Tree files = {{"a/b c", "1"}, {"d", "2"}};

    fill(files);
    fill({{"unlisted", "3"}});
    std::filesystem::create_symlink(source, scratch.path("alias"));
    for (const std::string &list : {"\xef\xbb\xbf./a//b c\r\n\r\nd"s, "./a/b c\0./d\0"s,
                                    "\xff\xfe"
                                    "a\0/\0b\0 \0c\0\n\0d\0"s,
                                    source + "/a/b c\n" + scratch.path("alias/d")}) {
        std::filesystem::remove_all(copy);
        EXPECT_EQ(stage_list(list).status, 0) << list;
        EXPECT_EQ(tree(copy), files) << list;
    }
}

TEST_F(Stage, TakesAListThatFindMadeFromAnotherFolder)
{
    fill({{"a/b", "1"}});
    const std::string script = R"(mkdir "$0" && cd "$0" && find ../source -type f | "$@")";

    EXPECT_EQ(command({"sh", "-c", script, scratch.path("work"), kTactus, "stage", "../source/",
                       copy, "--list", "-"})
                  .status,
              0);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(Stage, TakesALineAsItStands)
{
    fill({{"#1", "1"}, {" a ", "2"}, {"b\\c", "3"}, {"\"d\"", "4"}});
    EXPECT_EQ(stage_list("#1\n a \nb\\c\n\"d\"\n").status, 0);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(Stage, SkipsCommentsAndOuterBlanksThatNameNoFile)
{
    fill({{"a/b", "1"}, {"c", "2"}});
    EXPECT_EQ(stage_list("# shards\n \t\n  a/b\nc\t\n").status, 0);
    EXPECT_EQ(tree(copy), tree(source));
}

TEST_F(Stage, GuessesAtNoListedPathButNamesTheLikelyCause)
{
    const Tree causes = {{"\"a/b\"", "quotes"},
                         {"'a/b'", "quotes"},
                         {"a\\b", "backslash"},
                         {"a/b\ra/b", "carriage return"},
                         {std::string(5000, 'a') + "\ra/b", "carriage return"},
                         {"\xef\xbb\xbf./a/b", "byte-order mark"},
                         {"a/b,17", "columns"},
                         {"a/*", "wildcards"},
                         {"~/a/b", "not expanded"},
                         {"caf\xe9", "encoding"},
                         {"b", "relative to the source"}};

    fill({{"a/b", "1"}, {"café", "2"}, {"first", "3"}});
    for (const auto &[line, cause] : causes) {
        const Outcome outcome = stage_list("first\n" + line + "\n");

        EXPECT_EQ(outcome.status, 1) << line;
        EXPECT_THAT(outcome.err,
                    AllOf(HasSubstr("list:2: the source has no such file"), HasSubstr(cause)));
    }
    EXPECT_EQ(tree(copy), (Tree{{"first", "3"}}));
}

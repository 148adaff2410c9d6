#include "tests/model/topology/loaded.h"

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Csv, CellsAreReadAsASpreadsheetWritesThem)
{
    for (const char *text : {
             "host,leaf,spine,note\ng1,l1,s1,\"new cable\n# see ticket\"\ng2,l1,s1,\ng3,l2,s1,\n",
             "note;host;leaf;spine\r\n\"a;\"\"b\"\"\r\n\r\n\";g1;l1;s1\r\n;g2;\" l1 "
             "\";s1\r\n;g3;l2;s1",
             "note\thost\tleaf\tspine\n\tg1\tl1\ts1\n19\" rack\tg2\tl1\ts1\n\tg3\tl2\ts1\n",
             "\"Hall 2\" hosts\n\n\"Host\nName\",\"Leaf\nSwitch\",Spine\n# it's \"old\n"
             "g1,l1,s1\n\"# x\",,\ng2,l1,s1\n,,\ng3,l2,s1\n",
             "Include spares\nhost,leaf,spine\ng1,l1,s1\ng2,l1,s1\n\f\ng3,l2,s1\n",
             "sep=|\nBlockName|host|leaf\ns1|g1|l1\ns1|g2|l1\ns1|g3|l2\ns1|g1|l1\n",
         }) {
        const LoadedFabric table(text);

        EXPECT_EQ(table.error, "") << text;
        EXPECT_THAT(table.counts, ElementsAre(3, 3, 5)) << text;
        EXPECT_EQ(table.gbps("g2:l1"), 400) << text;
    }
}

TEST(Csv, AStrayQuoteSwallowsNoRows)
{
    for (const std::string note :
         {"\"A\" rack", "\"A\" and \"B\"", "19\" rack", "\"new", "\"", "rack \"A, B\""}) {
        for (const std::string later : {"", "\"old\"", "\"a\nb\""}) {
            const std::string text =
                "host,leaf,note\ng1,l1,\ng2,l1," + note + "\ng3,l1,\ng4,l2," + later;
            const LoadedFabric table(text);

            EXPECT_EQ(table.error, "") << text;
            EXPECT_THAT(table.counts, ElementsAre(4, 2, 4)) << text;
        }
    }
}

TEST(Csv, AStrayQuoteShiftsNoCells)
{
    for (const std::string note :
         {"\"A\" rack", "\"A, B\" rack", "at=\"A, B\"", "19\" rack", "rack \"A, B\""}) {
        const LoadedFabric table("note,host,leaf\n" + note + ",g1,l1\n\"b\",g2,l1\n");

        EXPECT_EQ(table.gbps("g1:l1"), 400) << note << table.error;
        EXPECT_THAT(table.counts, ElementsAre(2, 1, 2)) << note;
    }
}

TEST(Csv, ARowWithAStrayQuoteRunsOnForOneCellAtMost)
{
    const std::string start = "host,leaf,size,note\ng1,l1,19\",\"new\n";

    EXPECT_THAT(LoadedFabric(start + "rack\"\ng2,l1\n").counts, ElementsAre(2, 1, 2));
    EXPECT_THAT(LoadedFabric(start + "g2,l1,19\",\"new\nrack\"\ng3,l1\n").counts,
                ElementsAre(3, 1, 3));
}

TEST(Csv, AStrayQuoteThatReachesANameIsPointedOut)
{
    const LoadedFabric table("host,rack\ng1,\"A\" rack\ng2,A rack\n");

    EXPECT_THAT(table.counts, ElementsAre(2, 1, 2));
    EXPECT_THAT(table.said, HasSubstr("f:2: took \"A rack\" for the name under \"rack\""));
    EXPECT_THAT(LoadedFabric("host,leaf\n\"g1,l1\ng2,l1\n").error,
                HasSubstr("f:2: this row has nothing under \"leaf\"; close its stray quote"));
}

TEST(Csv, TwoStrayQuotesThatMakeOneCellArePointedOut)
{
    EXPECT_THAT(LoadedFabric("host,leaf,note\ng1,l1,\"\ng2,l1,\"\n").said,
                HasSubstr("f:2: a quoted cell runs on over lines that look like rows"));
}

TEST(Csv, ARowThatIsTakenForACommentOrHasACellTooManyIsPointedOut)
{
    EXPECT_THAT(LoadedFabric("rack,host,leaf\n#1,g0,l1\n2,g1,l1\n").said,
                HasSubstr("f:2: took this row and others that start with # for comments"));
    EXPECT_THAT(LoadedFabric("host,rack,leaf\ng1,r1,l1\ng0,r1,a,l1\n").said,
                HasSubstr("f:3: this row has more cells than the header"));
    EXPECT_THAT(LoadedFabric("host,rack,leaf\n# hall 2, new\ng1,r1,l1,,\n").said,
                testing::Not(testing::ContainsRegex("f:[0-9]")));
}

TEST(Csv, ACellOfSeveralLinesMayStandAnywhereInALongFile)
{
    std::string text = "host,note,leaf\r\n";

    for (int i = 0; i < 3000; i++)
        text += "g" + std::to_string(i) + ",\"a\r\n" + std::string(300, 'b') + "\",l\r\n";
    EXPECT_THAT(LoadedFabric(text + std::string(9, '\0')).counts, ElementsAre(3000, 1, 3000));
    EXPECT_THAT(LoadedFabric(text + "g,\"\",\r\n").error,
                HasSubstr("f:6002: this row has nothing"));
}

TEST(Csv, LinesAreCountedAcrossACellOfSeveral)
{
    EXPECT_THAT(LoadedFabric("title\nhost,leaf,note\ng1,l1,\"a\nb\"\n\ng2,,\n").error,
                HasSubstr("f:6: this row has nothing under \"leaf\""));
}

TEST(Csv, ARackIsNoTierBesideALeaf)
{
    const std::string rows = "g0,r0,l0,s0\ng1,r1,l0,s0\ng2,r2,l1,s0\ng3,r3,l1,s0\n";

    for (const std::string header :
         {"host,rack,leaf,spine\n", "host,Rack ID,ToR,spine\n", "host,rack,tier1,tier2\n"}) {
        const LoadedFabric table(header + rows);

        EXPECT_THAT(table.counts, ElementsAre(4, 3, 6)) << header;
        EXPECT_THAT(table.said, HasSubstr("ignored the columns that name no tier"));
    }
    EXPECT_THAT(LoadedFabric("host,rack,note,spine\n" + rows).counts, ElementsAre(4, 5, 8));
}

TEST(Csv, TwoColumnsForOneTierAreNotStackedInSilence)
{
    const std::string rows = "g0,a,1\ng1,b,2\n";

    EXPECT_THAT(LoadedFabric("host,leaf name,leaf id\n" + rows).counts, ElementsAre(2, 2, 2));
    EXPECT_THAT(LoadedFabric("host,tor,leaf\n" + rows).said,
                HasSubstr("assumed that \"leaf\" is a tier of switches above \"tor\""));
}

TEST(Csv, ARowThatComesAgainIsOneCable)
{
    EXPECT_THAT(LoadedFabric("host,leaf\ng0,a\ng0,b\ng1,a\ng0,a\ng0,b\n").counts,
                ElementsAre(2, 2, 3));
}

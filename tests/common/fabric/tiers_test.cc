#include "tests/common/fabric/loaded.h"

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
    const std::string start = "host,leaf,note\ng1,l1,\ng2,l1,\"new\ng3,l1,\n";

    EXPECT_THAT(LoadedFabric(start).error, HasSubstr("f:3: a quote in this row is never closed"));
    EXPECT_THAT(LoadedFabric(start + "g4,l1,\"old\"\n").error,
                HasSubstr("f:3: a quote in this row runs on into line 5"));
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

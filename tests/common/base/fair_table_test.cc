#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <list>

extern "C" {
#include "common/base/fair_table.h"
}

class FairTable : public testing::Test
{
protected:
    struct Item {
        std::string name; // its first letter is its tenant
        fair_entry entry;
    };

    ~FairTable() override
    {
        for (Item &item : items)
            fair_table_remove(&table, &item.entry);
        EXPECT_EQ(table.used, 0U);
        EXPECT_EQ(map_count(&table.tenants), 0U);
    }

    void offer(const std::vector<std::string> &names, size_t size = 1)
    {
        for (const std::string &name : names) {
            const std::string tenant = name.substr(0, 1);

            while (void *victim = fair_table_victim(&table, tenant.c_str(), size)) {
                fair_table_remove(&table, &static_cast<Item *>(victim)->entry);
                items.remove_if([&](const Item &item) { return &item == victim; });
            }
            if (!fair_table_has_room(&table, tenant.c_str(), size))
                continue;

            Item &item = items.emplace_back(Item{name});

            ASSERT_TRUE(fair_table_add(&table, tenant.c_str(), &item.entry, &item, size));
        }
    }

    void end(const std::string &name)
    {
        for (Item &item : items)
            fair_table_set_ended(&item.entry, item.entry.has_ended || item.name == name);
    }

    std::string held() const
    {
        std::string names;

        for (const Item &item : items)
            names += (names.empty() ? "" : " ") + item.name;
        return names;
    }

    fair_table table = {.capacity = 4};
    std::list<Item> items;
};

TEST_F(FairTable, OneTenantMayFillItUntilOthersCome)
{
    offer({"a1", "a2", "a3", "a4", "a5"});
    EXPECT_EQ(held(), "a1 a2 a3 a4");
    offer({"b1", "b2", "b3", "a6"});
    EXPECT_EQ(held(), "a1 a2 b1 b2");
    offer({"c1", "c2"});
    EXPECT_EQ(held(), "a1 b1 b2 c1");
}

TEST_F(FairTable, TheLongestEndedGoesBeforeAnyThatIsLive)
{
    offer({"a1", "a2", "a3", "a4"});
    end("a3");
    end("a1");
    offer({"b1"});
    EXPECT_EQ(held(), "a1 a2 a4 b1");
    offer({"a5"});
    EXPECT_EQ(held(), "a2 a4 b1 a5");
}

TEST_F(FairTable, AnothersEndedGoBeforeALiveOneOrARefusalDownToHalfAShare)
{
    table.capacity = 8;
    offer({"b1", "b2", "b3", "b4"});
    for (const char *name : {"b1", "b2", "b3", "b4"})
        end(name);
    offer({"a1", "a2", "a3", "a4", "a5", "a6", "a7"});
    EXPECT_EQ(held(), "b3 b4 a1 a2 a3 a4 a5 a6");
    offer({"c1"});
    EXPECT_EQ(held(), "b4 a1 a2 a3 a4 a5 a6 c1");
}

TEST_F(FairTable, ATenantWithinHalfItsShareKeepsEvenWhatHasEnded)
{
    offer({"b1"});
    end("b1");
    offer({"a1", "a2", "a3", "a4", "c1"});
    EXPECT_EQ(held(), "b1 a1 a2 c1");
}

TEST_F(FairTable, ATenantAtItsOwnLimitReplacesOnlyWhatItHasEnded)
{
    table.tenant_capacity = 2;
    offer({"a1", "a2", "a3"});
    end("a2");
    offer({"a4", "a5"});
    EXPECT_EQ(held(), "a1 a4");
}

TEST_F(FairTable, SharesGoBySizeAndWhatCouldNeverFitRemovesNothing)
{
    offer({"a1", "a2", "a3", "a4"});
    end("a1");
    offer({"b1"}, 5);
    EXPECT_EQ(held(), "a1 a2 a3 a4");
    offer({"b2"}, 2);
    EXPECT_EQ(held(), "a2 a3 b2");
}

TEST_F(FairTable, OnlyATenantWithinItsShareMayOverdraw)
{
    offer({"a1", "a2", "a3", "a4"});
    EXPECT_FALSE(fair_table_allows(&table, "a", 1));
    EXPECT_TRUE(fair_table_allows(&table, "b", 2));
    EXPECT_FALSE(fair_table_allows(&table, "b", 3));
}

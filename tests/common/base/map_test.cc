#include <gtest/gtest.h>

#include <algorithm>
#include <random>

extern "C" {
#include "common/base/map.h"
}

// Few keys, so that runs of slots wrap round the table's end, and it empties now and then.
TEST(Map, ReplacesAnIndexInItsPlace)
{
    struct map map = {};
    uint32_t index = 7;

    EXPECT_FALSE(map_get_index(&map, "a", 1, &index));
    EXPECT_EQ(index, 7u);
    ASSERT_TRUE(map_set_index(&map, "a", 1, 5) && map_set_index(&map, "b", 1, 6) &&
                map_set_index(&map, "a", 1, 0));
    EXPECT_TRUE(map_get_index(&map, "a", 1, &index));
    EXPECT_EQ(index, 0u);
    EXPECT_EQ(map_count(&map), 2u);

    map_entry *cursor = map.entries;

    EXPECT_EQ(map_next(&cursor), map_get(&map, "a", 1));
    map_clear(&map);
}

TEST(Map, AgreesWithAListThroughAnyPutsAndRemovals)
{
    std::mt19937 random(1);

    for (const size_t key_count : {3, 12, 200}) {
        std::vector<std::string> keys;
        std::vector<void *> expected;
        struct map map = {};

        for (size_t i = 0; i < key_count; i++)
            keys.push_back(std::string(i, 'k'));
        for (int step = 0; step < 2000; step++) {
            std::string &key = keys[random() % key_count];
            const auto place = std::find(expected.begin(), expected.end(), &key);
            std::vector<void *> values;

            ASSERT_EQ(map_get(&map, key.data(), key.size()),
                      place == expected.end() ? nullptr : &key);
            if (place == expected.end()) {
                ASSERT_TRUE(map_put(&map, key.data(), key.size(), &key));
                expected.push_back(&key);
            } else {
                map_remove(&map, key.data(), key.size());
                expected.erase(place);
            }
            for (map_entry *cursor = map.entries; cursor;)
                values.push_back(map_next(&cursor));
            ASSERT_EQ(values, expected);
            ASSERT_EQ(map_count(&map), expected.size());
        }
        map_clear(&map);
    }
}

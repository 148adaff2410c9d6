#include "tests/support/support.h"

extern "C" {
#include "common/base/random.h"
#include "model/period/fit.h"
}

static period_sequence letters(const std::string &text)
{
    return {text.data(), text.size(), [](const void *items, size_t a, size_t b) {
                return static_cast<const char *>(items)[a] == static_cast<const char *>(items)[b];
            }};
}

TEST(Period, IsFoundBetweenAStartUpAndAnEnding)
{
    const std::string text = "xyaabaabaabaabaaz";
    std::vector<size_t> scratch(text.size() + 1);
    const period found = period_find(letters(text), scratch.data());

    EXPECT_EQ(text.substr(found.first, found.length), "aab");
    EXPECT_EQ(found.count, 14U);
    EXPECT_EQ(period_list_repeats(letters(text), found, scratch.data()), 4U);
    EXPECT_EQ(period_of_whole(letters(text), scratch.data()), text.size());
    EXPECT_EQ(period_of_whole(letters("abcabcab"), scratch.data()), 3U);
    EXPECT_EQ(period_find(letters("abcab"), scratch.data()).length, 0U);
}

// Each period begins with a long gap or with a large collective, and is otherwise even.
static size_t period_of(size_t length, size_t count, bool is_marked_by_size)
{
    std::vector<period_sample> stream;
    struct random random = {length};

    for (size_t i = 0; i < count; i++) {
        const bool is_first = i % length == 0;

        stream.push_back(
            {COLLECTIVE_ALLREDUCE, is_first && is_marked_by_size ? 1e8 : 1e6,
             (is_first && !is_marked_by_size ? 1e8 : 1e6) * random_jitter(&random, 0.03)});
    }
    return period_fit(stream.data(), count).length;
}

TEST(Period, IsFoundAndIsNoMultipleHoweverLongTheStream)
{
    for (const size_t length : {1U, 7U, 97U, 1009U, 3001U})
        EXPECT_EQ(period_of(length, 10000, false), length);
    for (const size_t length : {7U, 97U})
        EXPECT_EQ(period_of(length, 10000, true), length);
}

// Periods that only a few of a stream's collectives give away.
#include "tests/support/support.h"

#include <msgpack.h>

extern "C" {
#include "common/base/random.h"
#include "sim/replay/period.h"
}

// Each period begins with a long gap or with a large collective, and is otherwise even.
static size_t period_of(size_t length, size_t count, bool is_marked_by_size)
{
    static const history_pattern pattern = {};
    std::vector<history_collective> all(count);
    std::vector<const history_collective *> stream;
    struct random random = {length};
    int64_t now_ns = 0;

    for (size_t i = 0; i < count; i++) {
        const bool is_first = i % length == 0;

        now_ns +=
            int64_t((is_first && !is_marked_by_size ? 1e8 : 1e6) * random_jitter(&random, 0.03));
        all[i] = {&pattern, is_first && is_marked_by_size ? 100000000U : 1000000U, now_ns, now_ns};
        stream.push_back(&all[i]);
    }
    return period_find(stream.data(), count).length;
}

TEST(Period, IsFoundAndIsNoMultipleHoweverLongTheStream)
{
    for (const size_t length : {1U, 7U, 97U, 1009U, 3001U})
        EXPECT_EQ(period_of(length, 10000, false), length);
    for (const size_t length : {7U, 97U})
        EXPECT_EQ(period_of(length, 10000, true), length);
}

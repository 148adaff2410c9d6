#include "tests/support/support.h"

#include <set>

extern "C" {
#include "common/base/bypass.h"
}

TEST(Bypass, EveryReasonHasASentenceAndACodeOfItsOwn)
{
    std::set<std::string> codes;

    for (int number = BYPASS_NONE + 1; number < BYPASS_REASONS; number++) {
        const auto reason = bypass_reason(number);

        ASSERT_NE(bypass_code(reason), nullptr) << "reason " << number << " has no row in bypass.c";
        EXPECT_THAT(bypass_code(reason), testing::MatchesRegex("[a-z_]+"));
        EXPECT_STRNE(bypass_sentence(reason), "");
        EXPECT_TRUE(codes.insert(bypass_code(reason)).second) << bypass_code(reason);
    }
}

#include "tests/support/support.h"

#include <cmath>

extern "C" {
#include "common/json/json.h"
}

TEST(JsonWriter, EscapesTextAndWritesUnknownsAsNull)
{
    Scratch scratch;
    FILE *file = fopen(scratch.path("out").c_str(), "w");
    struct json json;
    struct error error;

    json_start(&json, file);
    json_string(&json, "name", "a\"b");
    json_number(&json, "tenth", 0.1);
    json_number(&json, "unknown", NAN);
    json_count(&json, "large", UINT64_MAX);
    ASSERT_TRUE(json_finish(&json, &error));
    fclose(file);
    EXPECT_EQ(
        read_file(scratch.path("out")),
        "{\"name\":\"a\\\"b\",\"tenth\":0.1,\"unknown\":null,\"large\":18446744073709551615}\n");
}

TEST(JsonWriter, ReportsAFullDisk)
{
    FILE *file = fopen("/dev/full", "w");
    struct json json;
    struct error error;

    json_start(&json, file);
    json_bool(&json, "known", true);
    EXPECT_FALSE(json_finish(&json, &error));
    EXPECT_THAT(error.text, testing::HasSubstr("No space left"));
    fclose(file);
}

#include "tests/support/support.h"

extern "C" {
#include "common/input/source.h"
}

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

namespace
{

struct Lines {
    explicit Lines(const std::string &content, decltype(source_line) *next = source_line)
    {
        const Scratch scratch;
        const std::string path = scratch.write("f", content);
        struct source source;
        struct error failure = {};

        if (source_open(&source, path.c_str(), &failure)) {
            for (char *line; next(&source, &line, &failure) && line;)
                lines.emplace_back(line);
            source_close(&source);
        }
        error = failure.text;
    }

    std::vector<std::string> lines;
    std::string error;
};

template <typename Unit> std::string encode(const std::basic_string<Unit> &text, bool is_big_endian)
{
    std::string bytes;

    for (const Unit unit : text) {
        for (size_t i = 0; i < sizeof unit; i++)
            bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof unit - 1 - i : i));
    }
    return bytes;
}

TEST(Source, TheByteOrderMarkChoosesTheEncoding)
{
    for (const std::string &content :
         {"\ufeffé\r\n😀"s, encode(u"\ufeffé\r\n😀"s, false), encode(u"\ufeffé\r\n😀"s, true),
          encode(U"\ufeffé\r\n😀"s, false), encode(U"\ufeffé\r\n😀"s, true)})
        EXPECT_THAT(Lines(content).lines, ElementsAre("é", "😀"));
}

TEST(Source, AFileWithoutAMarkIsGivenAsItIs)
{
    EXPECT_THAT(Lines("caf\xe9\rb\r").lines, ElementsAre("caf\xe9\rb"));
}

TEST(Source, ACharacterMayStraddleTwoBlocks)
{
    std::string line;
    std::u16string wide = u"\ufeff";

    for (int i = 0; i < 200000; i++) {
        line += "😀";
        wide += u"😀";
    }
    EXPECT_TRUE(Lines("\ufeff" + line).lines == std::vector{line});
    EXPECT_TRUE(Lines(encode(wide, false)).lines == std::vector{line});
}

TEST(Source, TextThatIsNotValidInItsMarkedEncodingIsRefusedWithItsLine)
{
    const std::string start = encode(u"\ufeffa\nb"s, false);

    EXPECT_THAT(Lines("\ufeffa\ncaf\xe9\n").error,
                HasSubstr("f:2: the file's byte-order mark says UTF-8,"));
    EXPECT_THAT(Lines(start + "\0\xdc\n\0"s).error,
                HasSubstr("f:2: the file's byte-order mark says UTF-16LE,"));
    EXPECT_THAT(Lines(start + "c").error, HasSubstr("f:2: ")) << "cut within a character";
    EXPECT_THAT(Lines("\ufeff" + std::string(300000, '\n') + "\xff").error, HasSubstr("f:300001:"));
    EXPECT_THAT(Lines("\xff\xfe").error, HasSubstr("f: the file is empty"));
}

TEST(Source, ACarriageReturnHidesNoStatementInAComment)
{
    EXPECT_THAT(Lines("a\n# note\rb\n", source_next_statement).error,
                HasSubstr("f:2: a carriage return inside a line"));
}

} // namespace

// Counters as exporters serve them, and as `tactus inspect` reads them.
#include "tests/support/samples.h"

#include <algorithm>
#include <sstream>

extern "C" {
#include "scheduler/scrape/parser.h"
}

static Json inspect_counters(const std::string &path)
{
    return Json(run({kTactus, "inspect", path, "--json"}).out);
}

TEST(Exposition, ReadsSnmpExporterAsItIsSavedAnywhere)
{
    const Scratch scratch;
    const std::string text = read_file(sample("prometheus/snmp.prom"));

    for (const std::string &saved :
         {text, "\xef\xbb\xbf\n" + replace_all(text, "\n", "\r\n\r\n")}) {
        const Json summary = inspect_counters(scratch.write("saved", saved));
        const Json uplink = summary["counters"].find("port", "swp49");
        const Json downlink = summary["counters"].find("port", "swp1");

        EXPECT_EQ(summary["samples"].number(), 9);
        EXPECT_EQ(uplink["sent_bytes"].number(), 1.5e12);
        EXPECT_EQ(uplink["speed_bps"].number(), 4e11);
        EXPECT_EQ(uplink["description"].string(), "to spine0, \"row 3\"");
        EXPECT_EQ(uplink["state"].string(), "up");
        EXPECT_EQ(downlink["sent_bytes"].number(), 7000);
        EXPECT_TRUE(downlink["received_bytes"].is_null());
        EXPECT_EQ(downlink["state"].string(), "down");
    }
}

TEST(Exposition, RefusesWhatIsGarbledOrCutOffWithItsLine)
{
    for (const std::string &bad :
         {std::string("<html>\n"), std::string("a{b=\"c} 1\n"), std::string("a{b} 1\n"),
          std::string("a\n"), std::string("a 1 2 3\n"), std::string("a 1x\n"),
          std::string("a 1\0\n", 5), std::string("a 12"), std::string(70000, 'a')}) {
        const std::string text = "fine 1\n" + bad;
        struct scrape_parser parser = {};
        struct error error;

        EXPECT_FALSE(scrape_parser_feed(&parser, text.data(), text.size(), &error) &&
                     scrape_parser_finish(&parser, &error))
            << bad;
        EXPECT_THAT(error.text, testing::StartsWith("2: "));
        scrape_parser_clear(&parser);
    }
}

// The figure of `inspect` that a key of expected.tsv stands for.
static double counters_figure(const Json &summary, const std::string &key)
{
    const size_t first_dot = key.find('.');
    const size_t last_dot = key.rfind('.');
    const std::string what = key.substr(last_dot + 1);
    const Json port =
        summary["counters"].find("port", key.substr(0, first_dot) + ":" +
                                             key.substr(first_dot + 1, last_dot - first_dot - 1));

    if (what == "xmit_bytes")
        return port["sent_bytes"].is_null() ? -1 : port["sent_bytes"].number();
    if (what == "rate_gbps")
        return port["speed_bps"].number() / 1e9;
    return summary[what == "series" ? "counted_ports"
                   : what == "sum"  ? "sent_bytes"
                                    : what]
        .number();
}

TEST(PublicCounters, GiveTheExpectedFigures)
{
    SKIP_WITHOUT_PUBLIC_DATA();

    std::istringstream expected(read_file(public_file("expected.tsv")));
    int checked = 0;

    for (std::string line, file, key, value; std::getline(expected, line);) {
        std::istringstream(line) >> file >> key >> value;
        if (!line.starts_with("telemetry/"))
            continue;

        /* The table has taken a byte 0x1c inside a label for the end of a line, which it is not. */
        const double false_lines =
            key == "samples" ? double(std::ranges::count(read_file(public_file(file)), '\x1c')) : 0;

        EXPECT_EQ(counters_figure(inspect_counters(public_file(file)), key),
                  value == "unavailable" ? -1 : std::stod(value) - false_lines)
            << line;
        checked++;
    }
    EXPECT_GE(checked, 22);
}

// What surrounds the plugin in a test: an environment, a clock and an agent that the test controls.
#pragma once

#include "tests/support/support.h"

#include <map>
#include <optional>
#include <utility>

extern "C" {
#include "common/base/collective.h"
#include "common/gate/page.h"
}

// Sets variables (NAME=VALUE; a bare NAME is removed) until it ends.
class Variables
{
public:
    explicit Variables(const std::vector<std::string> &settings = {});
    ~Variables();
    Variables(const Variables &) = delete;

    void set(const std::string &setting);

private:
    std::map<std::string, std::optional<std::string>> before_;
};

// While it lasts, the monotonic clock of the whole process, the plugin's included, moves only when
// somebody sleeps or calls advance(). It works by standing in for the C library's functions.
class FakeClock
{
public:
    FakeClock();
    ~FakeClock();
    FakeClock(const FakeClock &) = delete;

    void advance(int64_t span_ns);

    int64_t now_ns = 1000 * SECOND_NS;
    int64_t slept_ns = 0;
    int64_t oversleep_ns = 0;
    std::function<void()> after_advance;
};

// An agent's socket, and the page that came over it.
class FakeAgent
{
public:
    explicit FakeAgent(const std::string &path);
    ~FakeAgent();
    FakeAgent(const FakeAgent &) = delete;

    // Accepts a process that has connected, if none has been accepted yet.
    bool has_page();
    struct page &page();
    page_slot &slot(int index = 0);
    // Each takes what has come since it was last called.
    std::vector<page_event> events(int slot_index = 0);
    int rings();
    bool has_hung_up();

    // Orders that last one lease from now.
    void order(uint64_t rate_bps, int slot_index = 0);
    void limit(uint64_t rate_bps);

private:
    std::string path_;
    int listener_;
    int socket_ = -1;
    struct page *page_ = nullptr;
    uint32_t tails_[PAGE_SLOTS] = {};
};

// NULL if the peer has no entry for this channel.
const page_peer *find_peer(const page_progress &progress, uint32_t rank, uint16_t channel);

// "ready allreduce 4096", "send allreduce 1024 to 1", "done allreduce 1024".
std::vector<std::string> describe(const std::vector<page_event> &events);

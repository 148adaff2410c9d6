#include "tests/plugin/rig/world.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" {
#include "common/gate/doorbell.h"
}

Variables::Variables(const std::vector<std::string> &settings)
{
    for (const std::string &setting : settings)
        set(setting);
}

Variables::~Variables()
{
    for (const auto &[name, value] : before_)
        value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

void Variables::set(const std::string &setting)
{
    const size_t equals = setting.find('=');
    const std::string name = setting.substr(0, equals);
    const char *old = getenv(name.c_str());

    before_.try_emplace(name, old ? std::optional<std::string>(old) : std::nullopt);
    if (equals == std::string::npos)
        unsetenv(name.c_str());
    else
        setenv(name.c_str(), setting.c_str() + equals + 1, 1);
}

static FakeClock *fake_clock;

FakeClock::FakeClock()
{
    fake_clock = this;
}

FakeClock::~FakeClock()
{
    fake_clock = nullptr;
}

void FakeClock::advance(int64_t span_ns)
{
    now_ns += span_ns;
    if (after_advance)
        after_advance();
}

extern "C" int clock_gettime(clockid_t clock, timespec *now) noexcept
{
    if (!fake_clock || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
        return static_cast<int>(syscall(SYS_clock_gettime, clock, now));
    *now = {fake_clock->now_ns / SECOND_NS, fake_clock->now_ns % SECOND_NS};
    return 0;
}

extern "C" int clock_nanosleep(clockid_t clock, int flags, const timespec *until, timespec *left)
{
    if (!fake_clock || clock != CLOCK_MONOTONIC || flags != TIMER_ABSTIME)
        return syscall(SYS_clock_nanosleep, clock, flags, until, left) == 0 ? 0 : errno;

    const int64_t until_ns = until->tv_sec * SECOND_NS + until->tv_nsec;
    const int64_t span_ns =
        clock_later(until_ns - fake_clock->now_ns, 0) + fake_clock->oversleep_ns;

    fake_clock->slept_ns += span_ns;
    fake_clock->advance(span_ns);
    return 0;
}

FakeAgent::FakeAgent(const std::string &path)
    : path_(path), listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))
{
    sockaddr_un address;
    unsigned length;
    struct error error;

    if (!doorbell_address(path.c_str(), &address, &length, &error) ||
        bind(listener_, reinterpret_cast<sockaddr *>(&address), length) != 0 ||
        listen(listener_, 8) != 0)
        throw std::runtime_error("cannot listen at " + path);
}

FakeAgent::~FakeAgent()
{
    if (page_)
        page_unmap(page_);
    if (socket_ >= 0)
        close(socket_);
    close(listener_);
    unlink(path_.c_str());
}

bool FakeAgent::has_page()
{
    int page_fd = -1;
    struct error error;

    if (socket_ < 0)
        socket_ = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket_ >= 0 && !page_)
        doorbell_answer(socket_, &page_fd);
    if (page_fd >= 0) {
        page_ = page_map(page_fd, &error);
        close(page_fd);
    }
    return page_ != nullptr;
}

struct page &FakeAgent::page()
{
    if (!has_page())
        throw std::runtime_error("the plugin has not handed over a page");
    return *page_;
}

page_slot &FakeAgent::slot(int index)
{
    return page().slots[index];
}

std::vector<page_event> FakeAgent::events(int slot_index)
{
    std::vector<page_event> events;
    page_event event;

    while (page_read(&slot(slot_index), &tails_[slot_index], &event) == PAGE_READ_EVENT)
        events.push_back(event);
    return events;
}

int FakeAgent::rings()
{
    int count = 0;
    char byte;

    page();
    while (recv(socket_, &byte, 1, 0) == 1)
        count++;
    return count;
}

bool FakeAgent::has_hung_up()
{
    char byte;

    rings();
    return recv(socket_, &byte, 1, 0) == 0;
}

void FakeAgent::order(uint64_t rate_bps, int slot_index)
{
    const gate order = {clock_now_ns() + GATE_LEASE_NS, 0, rate_bps, rate_bps};

    gate_order(&slot(slot_index).gate, &order);
}

void FakeAgent::limit(uint64_t rate_bps)
{
    const gate order = {clock_now_ns() + GATE_LEASE_NS, 0, GATE_FREE, rate_bps};

    gate_order(&page().limit, &order);
}

std::vector<std::string> describe(const std::vector<page_event> &events)
{
    static const char *const types[] = {"", "ready ", "send ", "done "};
    std::vector<std::string> lines;

    for (const page_event &event : events)
        lines.push_back(types[event.type] +
                        std::string(collective_name(static_cast<collective_kind>(event.kind))) +
                        " " + std::to_string(event.bytes) +
                        (event.type == PAGE_SEND ? " to " + std::to_string(event.peer) : ""));
    return lines;
}

const page_peer *find_peer(const page_progress &progress, uint32_t rank, uint16_t channel)
{
    for (uint32_t entry = 1; entry <= progress.peer_count; entry++) {
        if (progress.peers[entry].rank == rank && progress.peers[entry].channel == channel)
            return &progress.peers[entry];
    }
    return nullptr;
}

#include "tests/conformance/harness/job.h"

#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <sstream>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>

namespace
{

// Far longer than any job should need, even in a virtual machine on a busy host.
constexpr std::chrono::seconds kPatience(150);
constexpr std::chrono::seconds kPatienceOnceOneHasEnded(30);
constexpr std::chrono::milliseconds kPollInterval(20);

enum class State {
    running,
    succeeded,
    failed
};

State state_of(const Process &process)
{
    siginfo_t child = {};

    waitid(P_PID, process.pid(), &child, WEXITED | WNOHANG | WNOWAIT);
    if (child.si_pid == 0)
        return State::running;
    return child.si_code == CLD_EXITED && child.si_status == 0 ? State::succeeded : State::failed;
}

bool any_is(const std::deque<Process> &ranks, State state)
{
    return std::ranges::any_of(ranks, [&](const Process &rank) { return state_of(rank) == state; });
}

} // namespace

Words split(const std::string &text, char separator)
{
    std::istringstream stream(text);
    Words words;

    for (std::string word; std::getline(stream, word, separator);) {
        if (!word.empty())
            words.push_back(word);
    }
    return words;
}

void PrintTo(const Counts &counts, std::ostream *stream)
{
    *stream << std::fixed << std::setprecision(0) << counts.collectives << " collectives of "
            << counts.collective_bytes << " bytes, and " << counts.sent_bytes << " bytes sent";
}

Job::Job(const std::string &name, const std::vector<Words> &commands, const std::string &folder)
    : name_(name), folder_(folder)
{
    for (Words command : commands) {
        const std::string own_pipe = pipe(ranks_.size());

        if (mkfifo(own_pipe.c_str(), 0600) != 0)
            throw std::runtime_error("cannot make " + own_pipe);
        std::ranges::replace(command, kPause, "read=" + own_pipe);
        ranks_.emplace_back(command);
    }
}

std::string Job::pipe(size_t rank) const
{
    return folder_ + "/pipe" + std::to_string(rank);
}

void Job::await(const std::string &goal, const std::function<bool()> &condition) const
{
    const auto deadline = std::chrono::steady_clock::now() + kPatience;

    while (!condition()) {
        if (any_is(ranks_, State::failed) || std::chrono::steady_clock::now() > deadline)
            throw std::runtime_error(name_ + " did not " + goal + ": " + log());
        std::this_thread::sleep_for(kPollInterval);
    }
}

Json Job::await_step(int index) const
{
    await("end step " + std::to_string(index), [&] { return step(index).exists(); });
    return step(index);
}

void Job::resume(const std::string &steps) const
{
    for (size_t rank = 0; rank < ranks_.size(); rank++) {
        int file = -1;

        // Without a reader, this fails at once.
        await("reach its pause", [&] {
            return (file = open(pipe(rank).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0;
        });
        // A new pipe, lest the next call find the rank still reading this one.
        unlink(pipe(rank).c_str());
        mkfifo(pipe(rank).c_str(), 0600);
        dprintf(file, "%s\n", steps.c_str());
        close(file);
    }
}

const std::string &Job::name() const
{
    return name_;
}

const Process &Job::process(int rank) const
{
    return ranks_.at(rank);
}

testing::AssertionResult Job::finish()
{
    auto deadline = std::chrono::steady_clock::now() + kPatience;

    while (any_is(ranks_, State::running) && !any_is(ranks_, State::failed) &&
           std::chrono::steady_clock::now() < deadline) {
        if (any_is(ranks_, State::succeeded))
            deadline =
                std::min(deadline, std::chrono::steady_clock::now() + kPatienceOnceOneHasEnded);
        std::this_thread::sleep_for(kPollInterval);
    }
    if (!any_is(ranks_, State::running) && !any_is(ranks_, State::failed))
        return testing::AssertionSuccess();

    testing::AssertionResult failure = testing::AssertionFailure();

    for (size_t rank = 0; rank < ranks_.size(); rank++) {
        const bool was_running = state_of(ranks_[rank]) == State::running;

        ranks_[rank].signal(SIGKILL);
        const Outcome outcome = ranks_[rank].wait();

        failure << "\nrank " << rank << " of " << name_
                << (was_running ? " was still running"
                                : " ended with " + std::to_string(outcome.status))
                << ":\n"
                << outcome.out << outcome.err;
    }
    return failure;
}

Job Job::finished() &&
{
    if (const testing::AssertionResult result = finish(); !result)
        throw std::runtime_error(result.message());
    return std::move(*this);
}

Json Job::step(int index, int rank) const
{
    const Words lines = split(process(rank).out(), '\n');
    const size_t line = index < 0 ? lines.size() + index : index;

    return Json(line < lines.size() ? lines[line] : "");
}

Counts Job::truth() const
{
    Counts counts = {step(-1)["collectives"].number(), step(-1)["collective_bytes"].number(), 0};

    for (size_t rank = 0; rank < ranks_.size(); rank++)
        counts.sent_bytes += step(-1, rank)["sent_bytes"].number();
    return counts;
}

std::string Job::log(int rank) const
{
    return process(rank).err();
}

Words Job::warnings() const
{
    Words warnings;

    for (const Process &rank : ranks_) {
        for (const std::string &line : split(rank.err(), '\n')) {
            if (const size_t start = line.find("NCCL WARN Tactus"); start != std::string::npos)
                warnings.push_back(line.substr(start));
        }
    }
    return warnings;
}

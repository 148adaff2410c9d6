// The ranks of one run of nccl_job, whose steps job/main.c lists, and what they printed.
#pragma once

#include "tests/conformance/harness/network.h"

// As `tactus status` names them.
struct Counts {
    double collectives;
    double collective_bytes;
    double sent_bytes;

    bool operator==(const Counts &) const = default;
};

void PrintTo(const Counts &counts, std::ostream *stream);

class Job
{
public:
    // Among a rank's steps, this makes it wait for resume().
    static constexpr const char *kPause = "pause";

    // The folder is new, and the job's own.
    Job(const std::string &name, const std::vector<Words> &commands, const std::string &folder);

    const std::string &name() const;
    const Process &process(int rank) const;

    // Waits until each rank is at a pause, and has it run these steps and go on.
    void resume(const std::string &steps = "") const;

    // Waits for all ranks to end, and succeeds if they ended well. NCCL leaves the peers of a
    // failed rank waiting for ever, so those are killed.
    testing::AssertionResult finish();

    // As finish(), but a failure throws, which fails the test.
    Job finished() &&;

    // The line that the rank printed for its step of this index. -1 is the last so far.
    Json step(int index, int rank = 0) const;
    Json await_step(int index) const;

    // What Tactus should have counted, by the job's own account and the emulated GPU's.
    Counts truth() const;

    // NCCL's log, and all else on standard error.
    std::string log(int rank = 0) const;

    // The warnings of Tactus in all ranks' logs.
    Words warnings() const;

private:
    void await(const std::string &goal, const std::function<bool()> &condition) const;
    std::string pipe(size_t rank) const;

    std::string name_;
    std::string folder_;
    std::deque<Process> ranks_;
};

Words split(const std::string &text, char separator);

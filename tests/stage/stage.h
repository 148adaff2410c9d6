// `tactus stage` with no agent. Faults in the middle of a file are set off from its progress.
#pragma once

#include "tests/support/support.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <random>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utility>

extern "C" {
#include "common/base/clock.h"
#include "stage/staging.h"
}

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Stage : public testing::Test
{
protected:
    using Tree = std::map<std::string, std::string>;
    using Words = std::vector<std::string>;

    ~Stage() override
    {
        umask(umask_before);
    }

    static constexpr size_t kBlock = 1 << 20;

    static std::string noise(size_t bytes)
    {
        std::minstd_rand random(bytes);
        std::string text(4099, '\0'); // a prime, so that no two blocks are alike

        std::generate(text.begin(), text.end(), random);
        while (text.size() < bytes)
            text += text;
        return text.substr(0, bytes);
    }

    // Every file below the folder, hidden ones too.
    static Tree tree(const std::string &folder)
    {
        Tree files;

        for (const auto &entry : std::filesystem::recursive_directory_iterator(folder)) {
            if (entry.is_regular_file())
                files[entry.path().string().substr(folder.size() + 1)] = read_file(entry.path());
        }
        return files;
    }

    void fill(const Tree &files) const
    {
        for (const auto &[name, content] : files)
            scratch.write("source/" + name, content);
    }

    Outcome command(Words words) const
    {
        words.insert(words.end(), {"--peer", "storage"});
        return run(words, {"TACTUS_AGENT=" + scratch.path("no agent"), "TACTUS_SCHEDULER"});
    }

    Outcome stage(const Words &flags = {}, Words launcher = {}) const
    {
        launcher.insert(launcher.end(), {kTactus, "stage", source, copy});
        launcher.insert(launcher.end(), flags.begin(), flags.end());
        return command(launcher);
    }

    Outcome stage_list(const std::string &list) const
    {
        return stage({"--list", scratch.write("list", list)});
    }

    // Copies in this process, calling `meddle` with the bytes moved so far.
    staging_tally stage_here(const std::function<void(uint64_t)> &meddle,
                             const char *list = nullptr, int64_t deadline_ns = NEVER_NS)
    {
        staging_options options = {.source = source.c_str(),
                                   .destination = copy.c_str(),
                                   .list = list,
                                   .direction = TACTUS_READ,
                                   .deadline_ns = deadline_ns,
                                   .patience_ns = patience_ns,
                                   .context = this};
        staging_tally tally;
        struct error error;

        meddler = meddle;
        options.on_fault = [](void *self, const char *path, const char *reason) {
            static_cast<Stage *>(self)->faults.push_back(std::string(path) + ": " + reason);
        };
        options.on_progress = [](void *self, const staging_tally *now) {
            static_cast<Stage *>(self)->meddler(now->moved_bytes);
        };
        options.on_wait = [](void *self, const staging_wait *wait) {
            static_cast<Stage *>(self)->holders.emplace_back(wait->pid, wait->state);
        };
        EXPECT_TRUE(staging_run(&options, &tally, &error)) << error.text;
        return tally;
    }

    void stage_meddling_once(const std::function<void()> &meddle)
    {
        bool has_meddled = false;

        stage_here([&](uint64_t bytes) {
            if (bytes == 2 * kBlock && !std::exchange(has_meddled, true))
                meddle();
        });
    }

    // The path of the unfinished copy, or of its note; "" where there is none.
    std::string leftover(const std::string &ending) const
    {
        for (const auto &entry : std::filesystem::directory_iterator(copy)) {
            if (entry.path().extension() == ending)
                return entry.path();
        }
        return "";
    }

    // Dies in the third block of a file, once the first two are safe.
    void stage_until_killed()
    {
        const auto die = [&](uint64_t bytes) {
            if (bytes == 2 * kBlock)
                usleep(260000); // a batch is then due by its age
            if (bytes == 3 * kBlock &&
                eventually([&] { return !read_file(leftover(".note")).empty(); }))
                raise(SIGKILL);
        };
        EXPECT_EXIT(stage_here(die), testing::KilledBySignal(SIGKILL), "");
    }

    // Stages in a mount namespace, after a script that runs in the scratch folder.
    Outcome stage_after_mounting(const std::string &script, const Words &flags = {}) const
    {
        return stage(flags, {"unshare", "-rm", "sh", "-ec",
                             "cd \"$0\"; " + script + "; exec \"$@\"", scratch.path()});
    }

    static bool can_mount()
    {
        return run({"unshare", "-rm", "true"}).status == 0;
    }

    bool can_mark() const
    {
        return setxattr(scratch.path().c_str(), "user.test", "", 0, 0) == 0;
    }

    static struct stat status_of(const std::string &path)
    {
        struct stat status = {};

        EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
        return status;
    }

    static mode_t mode_of(const std::string &path)
    {
        return status_of(path).st_mode & ALLPERMS;
    }

    static void scribble(const std::string &path)
    {
        std::fstream(path, std::ios::in | std::ios::out) << "scribble";
    }

    Scratch scratch;
    std::string source = scratch.path("source");
    std::string copy = scratch.path("deep/copy");
    const std::string large = noise(4 * kBlock + 5);
    int64_t patience_ns = NEVER_NS;
    Words faults;
    std::vector<std::pair<pid_t, holder_state>> holders;

private:
    const mode_t umask_before = umask(022);
    std::function<void(uint64_t)> meddler;
};

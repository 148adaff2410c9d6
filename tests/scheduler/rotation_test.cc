// The recording's file under rotation, by the scheduler and by others, and who may read it.
#include "tests/support/support.h"

#include <fcntl.h>
#include <filesystem>
#include <msgpack.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

extern "C" {
#include "common/wire/record.h"
#include "scheduler/recording/record_file.h"
#include "scheduler/recording/record_writer.h"
}

namespace fs = std::filesystem;
using testing::HasSubstr;

class Rotation : public testing::Test
{
protected:
    ~Rotation() override
    {
        record_writer_close(writer);
        umask(old_umask);
    }

    bool start(uint64_t file_bytes = 1 << 30)
    {
        const record_flow flow = {"h0", "h1", 0, 0, 1};

        record_writer_close(writer);
        writer = record_writer_open(path.c_str(), file_bytes, nullptr, &error);
        return writer &&
               write({{RECORD_START, {.start = {1000 * SECOND_NS + now_ns + started_ns}}},
                      {RECORD_CABLE, {.cable = {"h0", "switch", true, false, 0, 1e9}}},
                      {RECORD_CABLE, {.cable = {"h1", "switch", true, false, 0, 1e9}}},
                      {RECORD_CLOCK, {.clock = {0, 5000 * SECOND_NS + now_ns + started_ns}}},
                      {RECORD_PATTERN, {.pattern = {1, "a", "0", 1, 1, "", 2, 0, 1, &flow, 1}}}}) ==
                   0;
    }

    // Returns how many were lost.
    uint64_t write(const std::vector<record> &records)
    {
        msgpack_sbuffer buffer = {};

        for (const record &each : records)
            EXPECT_TRUE(record_encode(&each, &buffer));
        const uint64_t lost = record_writer_write(writer, buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
        return lost;
    }

    uint64_t iterate(size_t count)
    {
        std::vector<record> records;

        for (; records.size() < count; now_ns += 20 * MILLISECOND_NS)
            records.push_back(
                {RECORD_COLLECTIVE, {.collective = {1, 1000000, now_ns, now_ns + 8000000}}});
        return write(records);
    }

    // It must be whole, and have its fabric, pattern and clock.
    static double count_in(const std::string &file)
    {
        const Outcome outcome = run({kTactus, "why", "a", file, "--json"});

        EXPECT_EQ(outcome.err, "");
        EXPECT_GE(Json(outcome.out)["from_unix_s"].number(), 5000);
        return Json(outcome.out)["collectives"].number();
    }

    static mode_t mode_of(const std::string &file)
    {
        return mode_t(fs::status(file).permissions());
    }

    void expect_locked()
    {
        EXPECT_FALSE(record_writer_open(path.c_str(), 4096, nullptr, &error));
        EXPECT_THAT(error.text, HasSubstr("another scheduler"));
    }

    const Scratch scratch;
    const std::string path = scratch.path("r");
    const mode_t old_umask = umask(0);
    struct record_writer *writer = nullptr;
    int64_t now_ns = 0;
    int64_t started_ns = 0;
    struct error error;
};

TEST_F(Rotation, AWholeFileBeginsAfterTruncationDeletionOrRenaming)
{
    const std::function<void()> mishaps[] = {
        [&] { fs::resize_file(path, 0); },
        [&] { fs::remove(path); },
        [&] { fs::rename(path, path + ".old"); },
        [&] { fs::rename(scratch.write("empty", ""), path); },
    };

    ASSERT_TRUE(start()) << error.text;
    iterate(3);
    for (const auto &mishap : mishaps) {
        mishap();
        EXPECT_EQ(iterate(5), 0U);
        EXPECT_EQ(count_in(path), 5);
        EXPECT_EQ(mode_of(path), 0600U);
        expect_locked();
    }
    EXPECT_EQ(count_in(path + ".old"), 5);
}

TEST_F(Rotation, ATruncationJustBeforeAWriteLeavesNoFileWithoutItsHead)
{
    struct record_file file;

    ASSERT_TRUE(record_file_open(&file, path.c_str(), nullptr, &error));
    EXPECT_EQ(record_file_append(&file, "head", 4, &error), APPEND_DONE);
    fs::resize_file(path, 0);
    EXPECT_EQ(record_file_append(&file, "rest", 4, &error), APPEND_EMPTIED);
    EXPECT_EQ(read_file(path), "");
    record_file_close(&file);
}

TEST_F(Rotation, KeepsTheModeTheGroupAndTheLock)
{
    const gid_t group = geteuid() == 0 ? 12345 : getegid();
    struct stat status;

    ASSERT_TRUE(start(2000)) << error.text;
    ASSERT_EQ(chown(path.c_str(), geteuid(), group), 0);
    for (const mode_t mode : {0640U, 0644U}) {
        chmod(path.c_str(), mode);
        iterate(30);
        ASSERT_EQ(stat(path.c_str(), &status), 0);
        EXPECT_EQ(status.st_mode & 0777, mode);
        EXPECT_EQ(status.st_gid, group);
        expect_locked();
    }
    EXPECT_TRUE(fs::exists(path + ".2"));
}

TEST_F(Rotation, NeverReusesASuffix)
{
    const auto rotate_and_remove = [&](const std::string &suffix) {
        for (int i = 0; i < 100 && !fs::exists(path + suffix); i++) {
            EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
            iterate(1);
        }
        EXPECT_TRUE(fs::remove(path + suffix));
    };

    scratch.write("r.7.gz", "compressed");
    ASSERT_TRUE(start(2000)) << error.text;
    fs::remove(path + ".7.gz");
    rotate_and_remove(".8");
    rotate_and_remove(".9");
    ASSERT_TRUE(start(2000)) << error.text;
    rotate_and_remove(".10");
}

TEST_F(Rotation, RemembersItsSuffixThoughTheFileIsTruncatedWhileItIsStopped)
{
    ASSERT_TRUE(start(4096));
    if (setxattr(path.c_str(), "user.probe", "", 0, 0) != 0)
        GTEST_SKIP() << "the file system has no extended attributes";
    iterate(70);
    ASSERT_TRUE(fs::remove(path + ".1"));
    fs::resize_file(path, 0);
    ASSERT_TRUE(start(4096));
    iterate(70);
    EXPECT_FALSE(fs::exists(path + ".1"));
    EXPECT_TRUE(fs::exists(path + ".2"));
}

TEST_F(Rotation, SchedulersThatAppendInTurnFollowOnThoughTheClockWasSetBackBetween)
{
    for (const int64_t started_s : {100, 101, 50}) {
        started_ns = started_s * SECOND_NS;
        now_ns = 0;
        ASSERT_TRUE(start(20000));
        iterate(200);
    }
    ASSERT_TRUE(fs::exists(path + ".2"));
    for (const char *files : {"$1.* $1", "$1 $1.2 $1.1 $1.*"}) {
        const std::string command = std::string("cat ") + files + " | $0 inspect /dev/stdin --json";

        EXPECT_NEAR(Json(run({"sh", "-c", command, kTactus, path}).out)["duration_s"].number(), 12,
                    0.1);
    }
}

TEST_F(Rotation, WritesNothingToAnotherUsersFileLinkOrPipe)
{
    const std::string own = scratch.write("own", "");
    const std::function<void()> makers[] = {
        [&] { scratch.write("r", ""); },
        [&] { fs::create_symlink(own, path); },
        [&] { mkfifo(path.c_str(), 0600); },
    };

    if (geteuid() != 0)
        GTEST_SKIP() << "only root can give a file away";
    for (const auto &make : makers) {
        ASSERT_TRUE(start()) << error.text;
        fs::rename(path, path + ".old");
        make();
        ASSERT_EQ(lchown(path.c_str(), 12345, 12345), 0);
        EXPECT_EQ(iterate(5), 0U);
        EXPECT_EQ(count_in(path + ".old"), 5);
        EXPECT_FALSE(start());
        EXPECT_THAT(error.text, HasSubstr("belongs to user 12345"));
        fs::remove(path);
    }
    fs::create_symlink(own, path);
    ASSERT_EQ(chown(own.c_str(), 12345, 12345), 0);
    EXPECT_FALSE(start()) << "behind a link of our own";
    EXPECT_EQ(read_file(own), "");
}

TEST_F(Rotation, MovesTheFileAndNotALinkToIt)
{
    fs::create_symlink(scratch.path("target"), path);
    ASSERT_TRUE(start(2000)) << error.text;
    iterate(30);
    EXPECT_TRUE(fs::is_symlink(path));
    EXPECT_EQ(count_in(path) + count_in(scratch.path("target.1")), 30);
}

TEST_F(Rotation, AFileIsPrivateUnlessItsOwnerHasChosenWhoReadsIt)
{
    umask(0277);
    ASSERT_TRUE(start()) << error.text;
    umask(0);
    EXPECT_EQ(mode_of(path), 0600U);
    for (const auto &[before, after] : {std::pair{0644U, 0600U}, {0640U, 0640U}}) {
        chmod(path.c_str(), before);
        ASSERT_TRUE(start()) << error.text;
        EXPECT_EQ(mode_of(path), after);
    }
}

TEST_F(Rotation, LeavesAFileOfAnotherKindAsItIs)
{
    const std::string like_a_frame("\x92\xce\1\2\3\4\xc6\0\0\0\3"
                                   "abc",
                                   14);

    for (const std::string &content : {std::string("x"), like_a_frame, std::string(100, '\0')}) {
        scratch.write("r", content);
        EXPECT_FALSE(start());
        EXPECT_EQ(read_file(path), content);
        EXPECT_EQ(mode_of(path), 0666U);
    }
    fs::remove(path);
    ASSERT_TRUE(start()) << error.text;
    scratch.write("r", "written over it");
    EXPECT_EQ(iterate(2), 2U);
    fs::rename(scratch.write("notes", "moved over it"), path);
    EXPECT_EQ(iterate(2), 2U);
    EXPECT_EQ(read_file(path), "moved over it");
    fs::remove(path);
    EXPECT_EQ(iterate(2), 0U);
    EXPECT_EQ(count_in(path), 2);
}

TEST_F(Rotation, GoesOnInAFileThatWasCutWithinItsFirstRecord)
{
    for (const size_t length : {1U, 8U, 11U, 15U, 30U}) {
        ASSERT_TRUE(start()) << error.text;
        fs::resize_file(path, length);
        ASSERT_TRUE(start()) << length << error.text;
        iterate(2);
        EXPECT_EQ(Json(run({kTactus, "why", "a", path, "--json"}).out)["collectives"].number(), 2)
            << length;
        fs::remove(path);
    }
}

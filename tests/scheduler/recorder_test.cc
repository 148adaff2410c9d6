#include "tests/scheduler/site.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>

class Recording : public Site
{
protected:
    void open(const std::string &file, uint64_t file_bytes = 1 << 30)
    {
        path = file;
        options.recorder = recorder_open(path.c_str(), file_bytes, nullptr, &error);
        ASSERT_TRUE(options.recorder) << error.text;
        start_scheduler();
    }

    void close_recording()
    {
        stop_scheduler();
        recorder_close(options.recorder);
    }

    void iterate(int count)
    {
        if (job.empty())
            job = start_job("a", {"h0", "h1"});
        for (int i = 0; i < count; i++) {
            ready(job, 1000000);
            pass(8 * MILLISECOND_NS, {job});
            done(job);
            pass(12 * MILLISECOND_NS);
        }
    }

    static double count_in(const std::string &file)
    {
        const Json summary(run({kTactus, "inspect", file, "--json"}).out);
        const Json allreduces = summary["collectives"]["allreduce"];

        return summary.exists() && !allreduces.exists() ? 0 : allreduces["count"].number();
    }

    std::string path;
    Job job;
};

TEST_F(Recording, ReachesTheFileWhileTheSchedulerRuns)
{
    open(scratch.path("r"));
    iterate(5);
    EXPECT_TRUE(eventually([&] { return count_in(path) == 5; }));
    close_recording();

    const Json summary(run({kTactus, "inspect", path, "--json"}).out);
    EXPECT_EQ(summary["collectives"]["allreduce"]["bytes"].number(), 5e6);
    EXPECT_EQ(summary["hosts"].number(), 2);
}

TEST_F(Recording, ReplaysWithNoConversion)
{
    open(scratch.path("r"));
    iterate(20);
    close_recording();

    const Outcome outcome = run({kTactus, "sim", path, "--policy", "fair", "--json"});
    const Json replayed = Json(outcome.out)["runs"][0]["jobs"].find("name", "a");
    EXPECT_NEAR(replayed["iteration_s"].number(), 0.020, 1e-5) << outcome.err;
    EXPECT_NEAR(replayed["comm_s"].number(), 0.008, 1e-5);
}

TEST_F(Recording, GoesOnAfterATornEnd)
{
    open(scratch.path("r"));
    iterate(5);
    close_recording();
    std::filesystem::resize_file(path, std::filesystem::file_size(path) - 7);
    EXPECT_EQ(count_in(path), 4);
    open(scratch.path("r"));
    iterate(3);
    close_recording();
    EXPECT_EQ(count_in(path), 7);
    EXPECT_THAT(run({kTactus, "inspect", path}).err, testing::HasSubstr("cut off or damaged"));
}

TEST_F(Recording, RotatesIntoFilesThatEachStandAloneAndOverwritesNone)
{
    scratch.write("r.1", "older");
    open(scratch.path("r"), 2000);
    for (const char *name : {"r.2", "r.3"}) {
        iterate(30);
        ASSERT_TRUE(eventually([&] { return std::filesystem::exists(scratch.path(name)); }));
    }
    close_recording();

    double total = count_in(path);
    for (int i = 2; std::filesystem::exists(path + "." + std::to_string(i)); i++)
        total += count_in(path + "." + std::to_string(i));
    EXPECT_EQ(total, 60);
    EXPECT_EQ(read_file(scratch.path("r.1")), "older");
}

TEST_F(Recording, CountsWhatAFullDiskLosesAndKeepsScheduling)
{
    open("/dev/full");
    iterate(3);
    EXPECT_TRUE(eventually([&] { return status().dropped_records > 0; }));
    iterate(3);
    EXPECT_EQ(job_status("a").collectives, 6u);
    close_recording();
}

TEST_F(Recording, KeepsSchedulingWhileTheDiskTakesNothing)
{
    ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
    const int reader = ::open(scratch.path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
    const int writer = ::open(scratch.path("pipe").c_str(), O_WRONLY | O_NONBLOCK);

    while (write(writer, "x", 1) == 1)
        continue;
    open(scratch.path("pipe"));
    for (int i = 0; i < 4; i++) {
        iterate(1);
        usleep(100000); // so that the writing thread meets the full pipe meanwhile
    }
    EXPECT_EQ(job_status("a").collectives, 4u);
    close(reader);
    close(writer);
    close_recording();
}

TEST_F(Recording, RefusesAFileThatIsSomethingElseOrInUse)
{
    const std::string notes = scratch.write("notes", "my only copy of these notes");

    EXPECT_FALSE(recorder_open(notes.c_str(), 4096, nullptr, &error));
    EXPECT_EQ(read_file(notes), "my only copy of these notes");
    open(scratch.path("r"));
    EXPECT_FALSE(recorder_open(path.c_str(), 4096, nullptr, &error));
    EXPECT_THAT(error.text, testing::HasSubstr("another scheduler"));
    close_recording();
}

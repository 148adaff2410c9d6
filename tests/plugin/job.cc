// A process of a job, for tests that need the plugin in a process of its own.
//   plugin_job PLUGIN RANK SIZE STEP...
// It takes the steps in order, then prints the plugin's log and returns from main().
#include "tests/plugin/rig/nccl.h"

#include <iostream>
#include <sys/wait.h>
#include <thread>

// Never destroyed, unless a step says so.
static Rank *rank;

static void finalize()
{
    rank->finalize();
}

static void send_for_a_while()
{
    rank->allreduce(kMiB);
    clock_sleep_until(clock_now_ns() + MILLISECOND_NS);
}

// Half of the children leave as a data loader's workers do, and half run the exit handlers.
static void fork_during_traffic()
{
    std::atomic<bool> is_forking = true;
    std::atomic<int> collectives = 0;
    std::thread traffic([&] {
        for (; is_forking; collectives++)
            send_for_a_while();
    });

    eventually([&] { return collectives > 0; });
    for (int i = 0; i < 32; i++) {
        const pid_t child = fork();
        int status = -1;

        if (child == 0)
            i % 2 ? _exit(0) : exit(0);
        if (waitpid(child, &status, 0) != child || status != 0)
            abort();
    }
    is_forking = false;
    traffic.join();
    std::cout << collectives << std::endl;
}

static void leave_a_child()
{
    int parent_lives[2];
    char byte;

    if (pipe(parent_lives) != 0)
        abort();
    if (fork() != 0)
        return;
    close(parent_lives[1]);
    // Outlives its parent, until the test has removed the file.
    while (read(parent_lives[0], &byte, 1) > 0 || access(getenv("CHILD_LIVES_WHILE"), F_OK) == 0)
        clock_sleep_until(clock_now_ns() + 10 * MILLISECOND_NS);
    _exit(0);
}

static void init_net(const Library &library)
{
    const auto *net = library.find<nccl_net_v10>("ncclNetPlugin_v10");

    net->init(test_logger, nullptr);
    std::cerr << "the table is " << (net->devices ? "filled in" : "empty") << "\n";
}

static void print_log()
{
    for (const nccl_log_level level : {NCCL_LOG_WARN, NCCL_LOG_INFO}) {
        for (const std::string &line : logged(level))
            std::cerr << (level == NCCL_LOG_WARN ? "WARN " : "INFO ") + line + "\n";
    }
    forget_log();
}

static void serve()
{
    for (;;) {
        send_for_a_while();
        print_log();
    }
}

static void wait_for_signal()
{
    sigset_t signals;
    int number;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::cerr << "waiting\n";
    sigwait(&signals, &number);
}

int main(int count, char **words)
{
    const std::map<std::string, std::function<void()>> steps = {
        {"start",
         [&] {
             rank = new Rank(Library(words[1]), {.rank = atoi(words[2]), .size = atoi(words[3])});
             std::cerr << "net " << rank->net->name << (rank->sender ? " is" : " is not")
                       << " in use\n";
         }},
        {"start-without-profiler",
         [&] {
             Library(getenv("TACTUS_TRANSPORT")).find<mock_vendor>("mock_vendor")->is_sink = true;
             rank = new Rank(Library(words[1]), {.profiler_version = 0});
         }},
        {"send-until-held",
         [] {
             while (rank->try_bare_send(kMiB))
                 clock_sleep_until(clock_now_ns() + MILLISECOND_NS);
         }},
        {"init-net", [&] { init_net(Library(words[1])); }},
        {"allreduce", [] { rank->allreduce(kMiB); }},
        {"half-allreduce",
         [] {
             Op op = rank->start_op(rank->launch(), 4 * kMiB, kMiB);

             rank->try_send(op);
         }},
        {"finalize", finalize},
        // Before "start", so that these run after every handler that the plugin registers.
        {"finalize-at-exit", [] { atexit(finalize); }},
        {"send-at-exit", [] { atexit([] { puts(rank->try_bare_send(kMiB) ? "sent" : "held"); }); }},
        {"fork", fork_during_traffic},
        {"leave-a-child", leave_a_child},
        {"load-other-zmq", [] { Library(mock_path("zmq")); }},
        {"load-other-zmq-globally",
         [] { dlopen(mock_path("zmq").c_str(), RTLD_NOW | RTLD_GLOBAL); }},
        {"serve", serve},
        {"wait", wait_for_signal},
    };

    for (int i = 4; i < count; i++)
        steps.at(words[i])();
    print_log();
}

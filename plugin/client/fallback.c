#include "plugin/client/fallback.h"

#include "common/base/atomic.h"
#include "common/base/name.h"
#include "common/gate/doorbell.h"
#include "common/gate/embedded.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A start may fail once because two processes race for the socket. Other failures are permanent. */
#define MAX_FAILED_STARTS 3

static const struct embedded_agent *provided;
static const struct embedded_agent *running;
static pid_t running_pid;
static int failed_starts;

/* FNV-1a, over the terminator too, so that ("ab", "c") and ("a", "bc") differ. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

static void find_host(char host[NAME_BYTES])
{
    const char *given = setting_text("TACTUS_HOST");
    char own[HOST_NAME_MAX + 1] = "";

    if (!given)
        gethostname(own, sizeof own - 1);
    name_copy(host, given ? given : own);
}

static const struct embedded_agent *load(struct error *error)
{
    char path[PATH_MAX];
    Dl_info self;
    const char *slash = dladdr(&running, &self) ? strrchr(self.dli_fname, '/') : NULL;

    snprintf(path, sizeof path, "%.*s" EMBEDDED_LIBRARY,
             slash ? (int)(slash + 1 - self.dli_fname) : 0, slash ? self.dli_fname : "");

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const struct embedded_agent *agent = library ? dlsym(library, EMBEDDED_SYMBOL) : NULL;

    if (!agent)
        error_format(error, "cannot load an agent into this job: %s", dlerror());
    return agent;
}

static bool start(const char *socket_path, const char *scheduler, const char *host,
                  struct error *error)
{
    const struct embedded_agent *agent = provided ? provided : load(error);

    if (!agent || !agent->start(socket_path, scheduler, host, error))
        return false;
    running_pid = getpid();
    /* Orders `running_pid` before a flush from another thread. */
    store_release(&running, agent);
    /* Registered after the library was loaded, so it runs before the library's own handlers. */
    atexit(fallback_flush);
    logger_info("this process is the job's agent on %s, toward %s", host, scheduler);
    return true;
}

void fallback_provide(const struct embedded_agent *agent)
{
    provided = agent;
}

int fallback_connect(const char *scheduler, const char *job, int page_fd, struct error *error)
{
    char host[NAME_BYTES];
    char path[64];
    struct error after_start;

    find_host(host);
    /* The names are hashed, because together they can be longer than a socket's name. */
    snprintf(path, sizeof path, "@tactus-%u-%016" PRIx64, (unsigned)geteuid(),
             hash_text(hash_text(UINT64_C(0xcbf29ce484222325), host), job));

    int fd = doorbell_connect_own(path, page_fd, error);

    if (fd >= 0 || load_relaxed(&running) || failed_starts == MAX_FAILED_STARTS)
        return fd;

    const bool started = start(path, scheduler, host, error);

    /* Even after a failure: another process may have won the race. */
    fd = doorbell_connect_own(path, page_fd, started ? error : &after_start);
    if (!started && fd < 0)
        failed_starts++;
    return fd;
}

void fallback_flush(void)
{
    const struct embedded_agent *agent = load_acquire(&running);

    if (agent && running_pid == getpid())
        agent->flush();
}

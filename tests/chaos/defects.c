/*
 * Preloaded into a chaos run, it gives the product the one defect that CHAOS_DEFECT names, to show
 * that the run finds it. Ranks are forked from the run, and daemons are the program `tactus`.
 */
#include "common/gate/page.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* So many chunks go well first. */
#define SOUND_CHUNKS 300
#define MIN_CHUNK_BYTES 4096

#define LEAKED_BYTES (2 << 20)
#define SLOW_START_S 3

static bool has(const char *program, const char *defect)
{
    const char *wanted = getenv("CHAOS_DEFECT");

    return wanted && strcmp(wanted, defect) == 0 &&
           strcmp(program_invocation_short_name, program) == 0;
}

/* One bit of one chunk is flipped. */
EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    static int chunks;
    const ssize_t bytes = NEXT(recvmsg)(fd, message, flags);

    if (has("chaos", "sum") && bytes >= MIN_CHUNK_BYTES && ++chunks == SOUND_CHUNKS)
        *(char *)message->msg_iov[0].iov_base ^= 1;
    return bytes;
}

/* A connection stops taking bytes. */
EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    static int chunks;

    if (!has("chaos", "hang") || message->msg_control || ++chunks < SOUND_CHUNKS)
        return NEXT(sendmsg)(fd, message, flags);
    errno = EAGAIN;
    return -1;
}

/* A daemon keeps something of every caller. */
EXPORT int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
    const int accepted = NEXT(accept4)(fd, addr, addr_len, flags);

    if (accepted >= 0 && has("tactus", "descriptor"))
        (void)!dup(STDERR_FILENO);
    if (accepted >= 0 && has("tactus", "memory"))
        (void)!mmap(NULL, LEAKED_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return accepted;
}

/* An agent keeps the page of a rank that has gone. */
EXPORT int munmap(void *addr, size_t len)
{
    return has("tactus", "page") && len == sizeof(struct page) ? 0 : NEXT(munmap)(addr, len);
}

/* A rank joins its first agent, and never another. */
EXPORT int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    static bool has_joined;
    const bool is_to_agent = has("chaos", "deaf") && addr.__sockaddr__->sa_family == AF_UNIX;

    if (is_to_agent && has_joined) {
        errno = ECONNREFUSED;
        return -1;
    }

    const int result = NEXT(connect)(fd, addr, len);

    has_joined |= is_to_agent && result == 0;
    return result;
}

/* A daemon is slow to start. */
EXPORT int listen(int fd, int n)
{
    if (has("tactus", "slow"))
        sleep(SLOW_START_S);
    return NEXT(listen)(fd, n);
}

/*
 * Runs a function as the first process of new user, network, mount, IPC and pid namespaces. That
 * needs no privilege. When the function returns or the caller dies, by whatever signal, the kernel
 * removes every process, link and mount that was made inside.
 *
 * The caller must have one thread. The function can hand results back only through shared memory.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

typedef bool sandbox_body(void *argument, struct error *error);

struct sandbox {
    pid_t pid;
    struct error *failure; /* shared */
};

bool sandbox_start(struct sandbox *sandbox, sandbox_body *body, void *argument,
                   struct error *error);

/* End a started sandbox with one of these two. Waiting fails if the body failed. */
bool sandbox_wait(struct sandbox *sandbox, struct error *error);
void sandbox_kill(struct sandbox *sandbox);

/* Inside the sandbox: a folder that is removed with it, for sockets. Children can use it. */
const char *sandbox_folder(void);

/*
 * Inside: the root of a sysfs that shows this thread's network namespace, or -1. Children inherit
 * it.
 */
int sandbox_open_sysfs(void);

/* Inside: writes a file under /proc. A failure leaves the reason in errno. */
bool sandbox_write_setting(const char *path, const char *text);

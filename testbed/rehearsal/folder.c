#include "testbed/rehearsal/folder.h"

#include "common/base/text.h"
#include "testbed/child.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void remove_with_files(const char *path)
{
    DIR *listing = opendir(path);

    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    rmdir(path);
}

/* It makes the folder too, so that there is no time at which nobody would remove it. */
static _Noreturn void keep_folder(char *path, int fd)
{
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();

    const bool is_made = mkdtemp(path) != NULL;
    const char *answer = is_made ? path : strerror(errno);

    send(fd, answer, strlen(answer) + 1, MSG_NOSIGNAL);
    while (recv(fd, &byte, 1, 0) > 0) {
    }
    if (is_made)
        remove_with_files(path);
    _exit(EXIT_SUCCESS);
}

bool private_folder_create(struct private_folder *folder, struct error *error)
{
    const char *given = getenv("TMPDIR");
    const char *parent = given && given[0] == '/' ? given : "/tmp";
    struct text pattern = text_format("%s/tactus-XXXXXX", parent);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return error_set(error, "cannot make a socket: %s", strerror(errno));
    *folder = (struct private_folder){.remover = child_fork(error), .tether_fd = ends[0]};
    if (folder->remover == 0) {
        close(ends[0]);
        keep_folder(pattern.text, ends[1]);
    }
    close(ends[1]);
    if (folder->remover < 0) {
        close(ends[0]);
        return false;
    }
    if (recv(ends[0], folder->path, sizeof folder->path - 1, 0) > 0 && folder->path[0] == '/')
        return true;
    private_folder_remove(folder);
    return error_set(error, "cannot make a folder in %s: %s; set TMPDIR to another", parent,
                     folder->path);
}

void private_folder_remove(struct private_folder *folder)
{
    close(folder->tether_fd);
    child_wait(folder->remover);
}

#include "common/rpc/socket_file.h"

#include "common/gate/doorbell.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

bool socket_file_prepare(const char *path, struct error *error)
{
    struct sockaddr_un address;
    unsigned length;
    struct stat file;

    if (!doorbell_address(path, &address, &length, error))
        return false;
    if (path[0] == '@')
        return true;
    if (lstat(path, &file) != 0) {
        const char *folder = dirname(address.sun_path);

        return mkdir(folder, 0755) == 0 || access(folder, F_OK) == 0 ||
               error_set(error, "cannot make a folder for %s; choose another path", path);
    }
    if (!S_ISSOCK(file.st_mode))
        return error_set(error, "%s is there already, and is not a socket", path);

    /* A datagram socket cannot connect to a listener, which says EPROTOTYPE and notices nothing. */
    const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_dead =
        connect(probe, (const struct sockaddr *)&address, length) != 0 && errno == ECONNREFUSED;

    close(probe);
    if (!is_dead)
        return error_set(error, "another program is listening at %s", path);
    return unlink(path) == 0 || error_set(error, "cannot replace %s: %s", path, strerror(errno));
}

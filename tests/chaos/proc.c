#include "tests/chaos/proc.h"

#include <fcntl.h>
#include <glob.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_NAME "/memfd:tactus (deleted)"

#define LINE_BYTES 512

/* Counts the lines that hold `text`. `rest`, of LINE_BYTES, gets what follows it in the last. */
static unsigned find_lines(pid_t pid, const char *name, const char *text, char *rest)
{
    char line[LINE_BYTES];
    unsigned count = 0;

    snprintf(line, sizeof line, "/proc/%d/%s", pid, name);

    FILE *file = fopen(line, "re");

    while (file && fgets(line, sizeof line, file)) {
        const char *found = strstr(line, text);

        count += found != NULL;
        if (found && rest)
            snprintf(rest, LINE_BYTES, "%s", found + strlen(text));
    }
    if (file)
        fclose(file);
    return count;
}

static glob_t list_descriptors(pid_t pid)
{
    char pattern[32];
    glob_t paths = {0};

    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    return paths;
}

struct usage proc_usage(pid_t pid)
{
    glob_t paths = list_descriptors(pid);
    const unsigned descriptors = (unsigned)paths.gl_pathc;
    char kibibytes[LINE_BYTES] = "";

    globfree(&paths);
    find_lines(pid, "status", "RssAnon:", kibibytes);
    return (struct usage){descriptors, find_lines(pid, "maps", PAGE_NAME, NULL),
                          strtoll(kibibytes, NULL, 10) * 1024};
}

bool proc_is_connected(pid_t pid, struct in_addr address, unsigned port)
{
    char text[32];

    snprintf(text, sizeof text, "%08X:%04X %02X ", address.s_addr, port, TCP_ESTABLISHED);
    return find_lines(pid, "net/tcp", text, NULL) > 0;
}

bool proc_last_logged(pid_t pid, const char *topic, const char *ending)
{
    char rest[LINE_BYTES] = "";

    find_lines(pid, "fd/2", topic, rest);
    return strcmp(rest, ending) == 0;
}

static struct page *map_if_page(const char *path)
{
    char target[sizeof PAGE_NAME + 1] = "";
    struct error ignored;

    if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, PAGE_NAME) != 0)
        return NULL;

    const int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    struct page *page = page_map(fd, &ignored);

    close(fd);
    return page;
}

struct page *proc_map_page(pid_t pid)
{
    glob_t paths = list_descriptors(pid);
    struct page *page = NULL;

    for (size_t i = 0; i < paths.gl_pathc && !page; i++)
        page = map_if_page(paths.gl_pathv[i]);
    globfree(&paths);
    return page;
}

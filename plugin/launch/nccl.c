#include "plugin/launch/nccl.h"

#include "plugin/launch/child.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define NCCL_FILE "libnccl.so.2"

static bool try_file(struct nccl *nccl, const char *file, const char *origin)
{
    struct error ignored;

    if (!probe_open(&nccl->library, file, &ignored) || nccl->library.release == 0) {
        *nccl = (struct nccl){0};
        return false;
    }
    nccl->origin = origin;
    return true;
}

static bool try_folder(struct nccl *nccl, const char *folder, const char *below, const char *origin)
{
    const struct text file = text_format("%s/%s/" NCCL_FILE, folder, below);

    return access(file.text, R_OK) == 0 && try_file(nccl, file.text, origin);
}

/* Reads the rest of `stream` for the next line that has text between `before` and `after`. */
static char *next_between(FILE *stream, char line[PATH_MAX], const char *before, const char *after)
{
    while (fgets(line, PATH_MAX, stream)) {
        char *start = strstr(line, before);
        char *end = start ? strstr(start + strlen(before), after) : NULL;

        if (end) {
            *end = '\0';
            return start + strlen(before);
        }
    }
    return NULL;
}

/* The interpreter is asked for its search path, since only it knows its environment's rules. */
static bool try_python(struct nccl *nccl, const char *python)
{
    FILE *search_path = child_output((const char *[]){python, "-m", "site", NULL});
    char line[PATH_MAX];
    bool is_found = false;

    if (!search_path)
        return false;
    for (char *folder; !is_found && (folder = next_between(search_path, line, "  '", "',"));)
        is_found = try_folder(nccl, folder, "nvidia/nccl/lib", "a Python wheel");
    rewind(search_path);
    /* Conda keeps libraries beside the folder of Python's own modules. */
    for (char *folder; !is_found && (folder = next_between(search_path, line, "  '", "',"));) {
        if (strstr(folder, "/lib-dynload"))
            is_found = try_folder(nccl, folder, "../..", "a Python environment");
    }
    fclose(search_path);
    return is_found;
}

/* The loader lists what the program needs, RPATH included, without running it. */
static bool try_linked(struct nccl *nccl, const char *program)
{
    Dl_info loader;
    char line[PATH_MAX];

    if (!dladdr((void *)getauxval(AT_BASE), &loader))
        return false;

    FILE *needs = child_output((const char *[]){loader.dli_fname, "--list", program, NULL});

    if (!needs)
        return false;

    const char *file = next_between(needs, line, NCCL_FILE " => ", " (0x");

    fclose(needs);
    return file && try_file(nccl, file, "the program's own libraries");
}

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *word, char path[PATH_MAX])
{
    if (strchr(word, '/'))
        return snprintf(path, PATH_MAX, "%s", word) < PATH_MAX && is_program(path);
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        const int length = (int)strcspn(rest, ":");

        if (snprintf(path, PATH_MAX, "%.*s/%s", length, rest, word) < PATH_MAX && is_program(path))
            return true;
        rest += length;
    }
    return false;
}

static bool is_python(const char *program)
{
    const char *name = basename(program);
    const size_t stem = strlen("python");

    return strncmp(name, "python", stem) == 0 && !name[stem + strspn(name + stem, "0123456789.")];
}

/* The Python that runs a program, given its first line, or NULL. */
static const char *python_of(const char *program, char *first_line)
{
    if (is_python(program))
        return program;
    if (strncmp(first_line, "#!", 2) != 0)
        return NULL;
    for (char *word, *rest = first_line + 2; (word = strsep(&rest, " \t\r\n"));) {
        if (is_python(word))
            return word;
    }
    return NULL;
}

void nccl_find(struct nccl *nccl, char *const *command)
{
    const char *python = NULL;
    char program[PATH_MAX];
    char first_line[PATH_MAX];

    if (getenv("LD_PRELOAD") && try_file(nccl, NULL, "LD_PRELOAD"))
        return;
    /* The job's program may come after a launcher and its flags. */
    for (; *command && !python; command++) {
        FILE *stream = find_program(*command, program) ? fopen(program, "re") : NULL;

        if (!stream)
            continue;
        if (!fgets(first_line, sizeof first_line, stream))
            first_line[0] = '\0';
        fclose(stream);
        python = python_of(program, first_line);
        if (!python && strncmp(first_line, ELFMAG, SELFMAG) == 0 && try_linked(nccl, program))
            return;
    }
    if (!try_python(nccl, python ? python : "python3"))
        try_file(nccl, NCCL_FILE, "the library path");
}

bool nccl_open(struct nccl *nccl, const char *file, struct error *error)
{
    nccl->origin = "--nccl";
    if (!probe_open(&nccl->library, file, error))
        return false;
    if (nccl->library.release == 0)
        return error_set(error, "%s is not NCCL; name a " NCCL_FILE, file);
    return true;
}

bool nccl_is_at_least(const struct nccl *nccl, int release)
{
    return nccl->library.release == 0 || nccl->library.release >= release;
}

int nccl_chosen_version(const struct nccl *nccl, const struct library *plugin, enum role role)
{
    /* Newest first. Each release also loads the older interfaces, back to net 6 and profiler 1. */
    static const struct {
        int release;
        int net;
        int profiler;
    } firsts[] = {
        {RELEASE(2, 32, 3), 12, 7}, {RELEASE(2, 30, 3), 12, 6}, {RELEASE(2, 29, 2), 11, 6},
        {RELEASE(2, 28, 3), 11, 5}, {RELEASE(2, 27, 3), 10, 4}, {0, 0, 0},
    };
    size_t row = 0;

    while (!nccl_is_at_least(nccl, firsts[row].release))
        row++;

    const int oldest = role == ROLE_NET ? 6 : 1;
    int version = role == ROLE_NET ? firsts[row].net : firsts[row].profiler;

    while (version >= oldest && !(plugin->versions[role] >> version & 1))
        version--;
    return version >= oldest ? version : 0;
}

bool nccl_accepts_name(const struct nccl *nccl, const char *name)
{
    return !strchr(name, '/') || nccl_is_at_least(nccl, RELEASE(2, 27, 5));
}

struct text nccl_release_text(const struct nccl *nccl)
{
    const int code = nccl->library.release;
    /* Up to 2.8 the minor number had one digit. */
    const int major_unit = code < RELEASE(1, 0, 0) ? 1000 : 10000;

    return text_format("%d.%d.%d", code / major_unit, code % major_unit / 100, code % 100);
}

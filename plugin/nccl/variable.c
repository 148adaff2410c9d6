#include "plugin/nccl/variable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE_FILE "/etc/nccl.conf"

typedef void visitor(const char *name, const char *value, void *state);

static void visit_file(const char *path, visitor *visit, void *state)
{
    FILE *stream = fopen(path, "re");
    char line[PATH_MAX];

    if (!stream)
        return;
    while (fgets(line, sizeof line, stream)) {
        char *value = line;

        line[strcspn(line, "\r\n")] = '\0';
        strsep(&value, "=");
        if (value && line[0] != '#')
            visit(line, value, state);
    }
    fclose(stream);
}

/* The first value that a name is given is the one that counts. */
static void visit_files(visitor *visit, void *state)
{
    const char *chosen = getenv("NCCL_CONF_FILE");
    const char *home = getenv("HOME");
    char in_home[PATH_MAX];

    snprintf(in_home, sizeof in_home, "%s/.nccl.conf", home ? home : "");
    visit_file(chosen && *chosen ? chosen : in_home, visit, state);
    visit_file(SITE_FILE, visit, state);
}

struct search {
    const char *name;
    struct variable found;
};

static void match(const char *name, const char *value, void *state)
{
    struct search *search = state;

    if (!value || search->found.is_set || strcmp(name, search->name) != 0)
        return;
    search->found.is_set = true;
    snprintf(search->found.text, sizeof search->found.text, "%s", value);
}

struct variable variable_get(const char *name)
{
    struct search search = {.name = name};

    match(name, getenv(name), &search);
    visit_files(match, &search);
    return search.found;
}

static void copy_out(const char *name, const char *value, void *state)
{
    (void)state;
    setenv(name, value, 0);
}

void variable_export_files(void)
{
    visit_files(copy_out, NULL);
}

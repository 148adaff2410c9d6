#include "agent/tenant.h"

#include "common/base/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A pod's id is a UUID or, for a static pod, 32 digits. */
#define POD_ID_CHARACTERS "0123456789abcdef-_"
#define MIN_POD_ID_BYTES 32
#define MAX_POD_ID_BYTES 36

/* Among the flags in /proc/PID/stat. */
#define PF_EXITING 0x4

const struct tenant_places tenant_usual_places = {"/proc", "/var/log/pods"};

/* What a process's cgroups say. A text is "" where they say nothing. */
struct placement {
    char pod[MAX_POD_ID_BYTES + 1];
    char user[16]; /* of the Slurm job or the login that holds it */
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

/* podID, or kubepods-CLASS-podID.slice, in which systemd has underscores for dashes. */
static bool read_pod(const char *name, char pod[MAX_POD_ID_BYTES + 1])
{
    const char *mark = matches("kube*-pod*.slice", name) ? strrchr(name, '-') + 1 : name;

    if (!matches("pod*", mark))
        return false;

    const char *id = mark + strlen("pod");
    const size_t length = strspn(id, POD_ID_CHARACTERS);

    if (length < MIN_POD_ID_BYTES || length > MAX_POD_ID_BYTES)
        return false;
    snprintf(pod, MAX_POD_ID_BYTES + 1, "%.*s", (int)length, id);
    for (char *underscore; (underscore = strchr(pod, '_'));)
        *underscore = '-';
    return true;
}

/* An agent that is in a pod itself sees paths that climb out of its own, by "..". */
static bool is_made_by_root(const char *name)
{
    static const char *const patterns[] = {"",           "..",        "kubepods*", "kubelet*",
                                           "besteffort", "burstable", "slurm*",    "user.slice"};

    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (matches(patterns[i], name))
            return true;
    }
    return false;
}

/* A tenant may name the cgroups below its own as it likes, so only the top of a path is heeded. */
static void read_path(char *path, struct placement *placement)
{
    for (const char *name; (name = strsep(&path, "/"));) {
        if (read_pod(name, placement->pod) || sscanf(name, "uid_%10[0-9]", placement->user) == 1 ||
            sscanf(name, "user-%10[0-9].slice", placement->user) == 1 || !is_made_by_root(name))
            return;
    }
}

/* `pid` is a number, or "self". */
static FILE *open_entry(const struct tenant_places *places, const char *pid, const char *name)
{
    return fopen(text_format("%s/%s/%s", places->processes, pid, name).text, "re");
}

/* Each line is NUMBER:CONTROLLERS:PATH. */
static bool read_cgroups(const struct tenant_places *places, const char *pid,
                         struct placement *placement)
{
    FILE *file = open_entry(places, pid, "cgroup");
    char *line = NULL;
    size_t capacity = 0;

    if (!file)
        return false;
    while (!placement->pod[0] && getline(&line, &capacity, file) > 0)
        read_path(strchr(line, '/'), placement);
    free(line);
    fclose(file);
    return true;
}

/* "" where it cannot be read. */
static void read_entry(const struct tenant_places *places, const char *pid, const char *name,
                       char *text, size_t capacity)
{
    FILE *file = open_entry(places, pid, name);

    text[file ? fread(text, 1, capacity - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

/* Under cgroup v1, a process that is exiting seems to be in no cgroup. */
static bool is_alive(const struct tenant_places *places, const char *pid)
{
    char text[512];

    read_entry(places, pid, "stat", text, sizeof text);

    /* Its name may hold anything. The flags are the seventh field after that. */
    const char *field = strrchr(text, ')');

    for (int i = 0; field && i < 7; i++)
        field = strchr(field + 1, ' ');
    return field && !(strtoul(field, NULL, 10) & PF_EXITING);
}

/* In a rootless container, a user has thousands of other user ids to run as. */
static bool has_own_users(const struct tenant_places *places, const char *pid)
{
    char map[128];
    char agents_map[sizeof map];

    read_entry(places, pid, "uid_map", map, sizeof map);
    read_entry(places, "self", "uid_map", agents_map, sizeof agents_map);
    return strcmp(map, agents_map) != 0;
}

static bool find_namespace(const struct tenant_places *places, const char *pod,
                           char tenant[NAME_BYTES], struct error *error)
{
    DIR *listing = opendir(places->pods);
    bool is_found = false;

    for (const struct dirent *entry; listing && !is_found && (entry = readdir(listing));) {
        const char *id = strrchr(entry->d_name, '_');

        is_found = id && strcmp(id + 1, pod) == 0;
        if (is_found)
            snprintf(tenant, NAME_BYTES, TENANT_NAMESPACE_PREFIX "%.*s",
                     (int)strcspn(entry->d_name, "_"), entry->d_name);
    }
    if (listing)
        closedir(listing);
    return is_found ||
           error_set(error, "its pod %s is not in %s; mount the host's there, read-only", pod,
                     places->pods);
}

/* An agent that shares a pod with its jobs serves that pod as it would a host. */
static bool is_own_pod(const struct tenant_places *places, const char *pod)
{
    struct placement own = {"", ""};

    return read_cgroups(places, "self", &own) && strcmp(own.pod, pod) == 0;
}

/* Whether a kubelet runs here, and shows the agent its pods. */
static bool has_pods(const struct tenant_places *places)
{
    return access(places->pods, F_OK) == 0;
}

bool tenant_find(const struct tenant_places *places, const struct ucred *credentials,
                 char tenant[NAME_BYTES], struct error *error)
{
    struct placement placement = {"", ""};
    char pid[16];

    snprintf(pid, sizeof pid, "%d", credentials->pid);

    const bool is_seen = read_cgroups(places, pid, &placement);

    if (placement.pod[0] && !is_own_pod(places, placement.pod))
        return find_namespace(places, placement.pod, tenant, error);
    if (has_pods(places) && !(is_seen && is_alive(places, pid)))
        return error_set(error, "there is no telling which pod it is in: it has ended, or the "
                                "agent's own pod lacks `hostPID: true`");
    /* The number, because looking a name up can block on a directory service. */
    if (placement.user[0] && has_own_users(places, pid))
        name_copy(tenant, placement.user);
    else
        snprintf(tenant, NAME_BYTES, "%u", credentials->uid);
    return true;
}

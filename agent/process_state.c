#include "agent/process_state.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What follows `key` in the file's first line that has it after any number; else "". */
static struct text read_value(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    struct text line;
    struct text value = {""};

    while (file && !value.text[0] && fgets(line.text, sizeof line.text, file)) {
        const char *start = line.text + strspn(line.text, "0123456789");

        line.text[strcspn(line.text, "\n")] = '\0';
        if (strncmp(start, key, strlen(key)) == 0)
            value = text_format("%s", start + strlen(key));
    }
    if (file)
        fclose(file);
    return value;
}

/* Slurm and container runtimes suspend a job by freezing it, with either version of cgroups. */
static bool is_frozen(const struct process_places *places, uint32_t pid)
{
    const struct text list = text_format("%s/%" PRIu32 "/cgroup", places->processes, pid);
    const struct text events =
        text_format("%s%s/cgroup.events", places->cgroups, read_value(list.text, "::").text);
    const struct text state = text_format("%s/freezer%s/freezer.state", places->cgroups,
                                          read_value(list.text, ":freezer:").text);

    return read_value(events.text, "frozen ").text[0] == '1' ||
           strcmp(read_value(state.text, "").text, "FROZEN") == 0;
}

bool process_state_is_stopped_in(const struct process_places *places, uint32_t pid)
{
    const struct text status = text_format("%s/%" PRIu32 "/status", places->processes, pid);
    const char state = read_value(status.text, "State:\t").text[0];

    return state == 'T' || state == 't' ||
           read_value(status.text, "CoreDumping:\t").text[0] == '1' || is_frozen(places, pid);
}

bool process_state_is_stopped(uint32_t pid)
{
    return process_state_is_stopped_in(&(struct process_places){"/proc", "/sys/fs/cgroup"}, pid);
}

#include "testbed/rehearsal/greeting.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:+,@"

/* As one word of a shell. */
static struct text quoted(const char *word)
{
    struct text text = {""};

    if (word[strspn(word, PLAIN_CHARACTERS)] == '\0')
        return text_format("%s", word);
    for (; *word; word++)
        text = *word == '\'' ? text_format("%s'\\''", text.text)
                             : text_format("%s%c", text.text, *word);
    return text_format("'%s'", text.text);
}

static struct text quoted_path(const char *path)
{
    char whole[PATH_MAX];

    return quoted(realpath(path, whole) ? whole : path);
}

void greeting_write(const struct daemons_plan *plan, const struct scenario *scenario, FILE *stream)
{
    const struct testbed_options *options = plan->options;
    const struct text tactus =
        quoted(strchr(program_invocation_name, '/') ? options->program : program_invocation_name);
    const struct text keys = quoted_path(options->keys ? options->keys : "");
    const struct text job = quoted(scenario->job_count > 0 ? scenario->jobs[0].name : "JOB");

    fprintf(stream, "The cluster runs with %s ranks. In another terminal:\n",
            rank_kind_name(options->ranks.kind));
    fprintf(stream, "  export TACTUS_SCHEDULER=%s\n", quoted(plan->endpoint).text);
    if (options->keys)
        fprintf(stream, "  export TACTUS_KEYS=%s\n", keys.text);
    else if (getenv("TACTUS_KEYS"))
        fputs("  unset TACTUS_KEYS\n", stream);
    fprintf(stream, "  %s status\n", tactus.text);
    fprintf(stream, "  %s top\n", tactus.text);
    fprintf(stream, "  %s why %s\n", tactus.text, job.text);
    fprintf(stream, "  %s ctl limit %s 20Mbps\n", tactus.text, job.text);
    if (options->keys)
        fprintf(stream,
                "The jobs belong to tenant 0. For its view, with a key from `tactus keygen DIR "
                "--tenant 0`:\n  %s status --keys %s/tenant-0.key\n",
                tactus.text, keys.text);
    if (options->http)
        fprintf(stream, "Metrics are at http://%s/metrics\n", options->http);
    fputs("Ready for faults, one on each line. `help` lists them, and `quit` or Ctrl-C ends the "
          "cluster.\n",
          stream);
}

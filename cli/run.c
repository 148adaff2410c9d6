/* `tactus run`: sets the variables that make NCCL load the plugin, then becomes the job. */
#include "cli/command.h"
#include "common/base/name.h"
#include "plugin/launch/launch.h"
#include "plugin/nccl/variable.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WARNING "tactus run: warning: "

/* NCCL knows ours as Tactus-TCP and Tactus-Verbs, and ignores case. */
static bool names_transport(const char *net, const struct transport_plan *plan)
{
    static const char prefix[] = PLUGIN_NAME "-";

    return strncasecmp(net, prefix, strlen(prefix)) == 0 &&
           strcasecmp(net + strlen(prefix), plan->name) == 0;
}

static void warn_about(const struct transport_plan *plan, const struct nccl *nccl)
{
    const struct variable net = variable_get("NCCL_NET");
    const char *loss = launch_lost_by_wrapping(&plan->vendor, nccl);

    if (plan->is_missing)
        fprintf(stderr, WARNING "the net plugin \"%s\" does not load here (see tactus doctor)\n",
                plan->name);
    if (plan->owner == OWNER_WRAPPED && loss)
        fprintf(stderr, WARNING "with \"%s\" wrapped, %s; TACTUS_TRANSPORT=nccl keeps it\n",
                plan->name, loss);
    if (plan->owner == OWNER_OURS && net.text[0] && !names_transport(net.text, plan))
        fprintf(stderr, WARNING "NCCL_NET=%s keeps NCCL from using TACTUS_TRANSPORT=%s\n", net.text,
                plan->name);
}

/* Whatever is wrong with Tactus or NCCL, the job still runs. False when memory runs out. */
static bool prepare(const struct nccl *nccl, const char *job, bool steers)
{
    char folder[PATH_MAX];
    struct transport_plan plan;
    struct error error;

    if (launch_is_preloaded())
        fputs(WARNING "taking " PLUGIN_FILE " out of LD_PRELOAD, since NCCL loads it by name\n",
              stderr);
    if (!launch_remove_preload())
        return false;
    if (!nccl_is_at_least(nccl, OLDEST_RELEASE)) {
        fprintf(stderr,
                WARNING "%s is NCCL %s, and Tactus needs 2.27 or later; the job runs unchanged "
                        "(if it loads another NCCL, name that with --nccl)\n",
                nccl->library.path, nccl_release_text(nccl).text);
        return true;
    }
    if (!launch_find_plugin(folder, &error)) {
        fprintf(stderr, WARNING "%s; the job runs unchanged\n", error.text);
        return true;
    }
    launch_plan_transport(&plan, nccl);
    warn_about(&plan, nccl);
    if (steers && !launch_can_steer(folder, &error)) {
        fprintf(stderr, WARNING "%s; NCCL's IB transport is not steered\n", error.text);
        steers = false;
    }
    return (!steers || launch_steer(nccl, folder)) && launch_set_variables(&plan, nccl, folder) &&
           (!job || setenv("TACTUS_JOB", job, 1) == 0);
}

static int run(const struct command *command, int argc, char **argv)
{
    const char *job = NULL;
    const char *nccl_file = NULL;
    const char *steer = NULL;
    const struct flag flags[] = {
        {"job", "NAME", "the job's name; else taken from Slurm, Kubernetes or torchrun", &job},
        {"nccl", "FILE", "the libnccl.so.2 that the job loads, if doctor finds another",
         &nccl_file},
        {"steer", NULL, "steer NCCL's own RoCE transport, through a stand-in for libibverbs",
         &steer},
        {0},
    };
    struct operands operands;
    struct nccl nccl = {0};
    struct error error;

    command_parse(command, flags, argc, argv, &operands);
    if (operands.count == 0)
        return command_wrong_call(command, "give the job's command after --");
    if (job && !name_is_valid(job))
        return command_wrong_call(command, "--job needs 1 to %d bytes of printable text",
                                  NAME_BYTES - 1);
    if (!nccl_file)
        nccl_find(&nccl, operands.words);
    else if (!nccl_open(&nccl, nccl_file, &error))
        return command_failed(&error);
    if (prepare(&nccl, job, steer != NULL))
        execvp(operands.words[0], operands.words);
    error_format(&error, "cannot run \"%s\": %s", operands.words[0], strerror(errno));
    return command_failed(&error);
}

const struct command run_command = {
    .name = "run",
    .usage = "[--job NAME] [--steer] -- COMMAND...",
    .summary = "Run a job with the plugin loaded into its NCCL",
    .details = "The site's own net plugin, profiler and tuner keep working. To see what is set,\n"
               "run `tactus run -- env`.",
    .flags_come_first = true,
    .run = run,
};

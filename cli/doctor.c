/* `tactus doctor`: says whether a job started here would be coordinated, and if not, why. */
#include "plugin/doctor/doctor.h"
#include "cli/service.h"
#include "common/json/json.h"
#include "plugin/nccl/settings.h"
#include "plugin/nccl/variable.h"

#include <stdlib.h>

static const char *const severity_names[] = {"ok", "warning", "failure"};

static void print_text(const struct doctor *doctor, FILE *stream)
{
    for (size_t i = 0; i < doctor->finding_count; i++) {
        const struct finding *finding = &doctor->findings[i];

        fprintf(stream, "%-8s %-10s %s\n", severity_names[finding->severity], finding->topic,
                finding->text);
        if (finding->remedy)
            fprintf(stream, "%19s -> %s\n", "", finding->remedy);
    }
}

static void write_version(struct json *json, const char *key, int version)
{
    if (version > 0)
        json_count(json, key, (uint64_t)version);
    else
        json_string(json, key, NULL);
}

static bool print_json(const struct doctor *doctor, FILE *stream, struct error *error)
{
    const struct text release = nccl_release_text(&doctor->nccl);
    struct json json;

    json_start(&json, stream);
    json_bool(&json, "healthy", !doctor_has_failed(doctor));
    json_string(&json, "nccl_release", doctor->nccl.library.release ? release.text : NULL);
    write_version(&json, "net_version", doctor->net_version);
    write_version(&json, "profiler_version", doctor->profiler_version);
    json_open_array(&json, "findings");
    for (size_t i = 0; i < doctor->finding_count; i++) {
        const struct finding *finding = &doctor->findings[i];

        json_open_object(&json, NULL);
        json_string(&json, "topic", finding->topic);
        json_string(&json, "severity", severity_names[finding->severity]);
        json_string(&json, "text", finding->text);
        json_string(&json, "remedy", finding->remedy);
        json_close_object(&json);
    }
    json_close_array(&json);
    return json_finish(&json, error);
}

static int run(const struct command *command, int argc, char **argv)
{
    const char *scheduler = NULL;
    const char *keys = NULL;
    const char *nccl_file = NULL;
    const char *json = NULL;
    const struct flag flags[] = {
        {"scheduler", "ENDPOINT", "the scheduler to ask; else TACTUS_SCHEDULER, else none",
         &scheduler},
        KEYS_FLAG(keys),
        {"nccl", "FILE", "the libnccl.so.2 that the job loads", &nccl_file},
        {"json", NULL, "print JSON", &json},
        {0},
    };
    struct operands operands;
    struct doctor doctor = {0};
    struct error error;

    command_parse(command, flags, argc, argv, &operands);
    variable_export_files();
    if (!nccl_file)
        nccl_find(&doctor.nccl, operands.words);
    else if (!nccl_open(&doctor.nccl, nccl_file, &error))
        return command_failed(&error);

    if (doctor_check_loading(&doctor)) {
        doctor_check_network(&doctor);
        doctor_check_steering(&doctor);
    }
    doctor_check_settings(&doctor);
    doctor_check_daemons(&doctor, scheduler ? scheduler : setting_text("TACTUS_SCHEDULER"), keys);

    if (!json)
        print_text(&doctor, stdout);
    else if (!print_json(&doctor, stdout, &error))
        return command_failed(&error);
    return doctor_has_failed(&doctor) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[--scheduler ENDPOINT] [--json] [-- COMMAND...]",
    .summary = "Check that a job started here would be coordinated",
    .details = "Run it in the job's environment. COMMAND is not run: it helps to find the job's\n"
               "NCCL. The exit status is 1 if any check fails.",
    .flags_come_first = true,
    .run = run,
};

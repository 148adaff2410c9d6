#include "cli/doctor/checkup.h"

#include "common/base/name.h"
#include "common/json/json.h"

#include <stdarg.h>

static const char *const severity_names[] = {"ok", "warning", "failure"};

void checkup_add(struct checkup *checkup, enum severity severity, const char *topic,
                 const char *remedy, const char *format, ...)
{
    va_list arguments;

    if (checkup->finding_count == MAX_FINDINGS)
        return;

    struct finding *finding = &checkup->findings[checkup->finding_count++];

    *finding = (struct finding){.severity = severity, .topic = topic, .remedy = remedy};
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
    name_make_printable(finding->text);
}

bool checkup_has_failed(const struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->finding_count; i++) {
        if (checkup->findings[i].severity == SEVERITY_FAILURE)
            return true;
    }
    return false;
}

void checkup_print(const struct checkup *checkup, FILE *stream)
{
    for (size_t i = 0; i < checkup->finding_count; i++) {
        const struct finding *finding = &checkup->findings[i];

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

bool checkup_print_json(const struct checkup *checkup, FILE *stream, struct error *error)
{
    const struct nccl_release_text release = nccl_release_text(&checkup->nccl);
    struct json json;

    json_start(&json, stream);
    json_open_object(&json, NULL);
    json_bool(&json, "healthy", !checkup_has_failed(checkup));
    json_string(&json, "nccl_release", checkup->nccl.library.release ? release.text : NULL);
    write_version(&json, "net_version", checkup->net_version);
    write_version(&json, "profiler_version", checkup->profiler_version);
    json_open_array(&json, "findings");
    for (size_t i = 0; i < checkup->finding_count; i++) {
        const struct finding *finding = &checkup->findings[i];

        json_open_object(&json, NULL);
        json_string(&json, "topic", finding->topic);
        json_string(&json, "severity", severity_names[finding->severity]);
        json_string(&json, "text", finding->text);
        json_string(&json, "remedy", finding->remedy);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    return json_finish(&json, error);
}

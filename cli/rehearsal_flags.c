#include "cli/rehearsal_flags.h"

#include "common/input/source.h"
#include "common/wire/mode.h"
#include "scheduler/metrics/monitor.h"

#include <string.h>

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool rehearsal_flags_check_effect(const struct flag *flags, bool keeps, struct error *error)
{
    static const char *const for_keeping[] = {"mode", "keys", "http", "metrics-token", NULL};
    static const char *const for_comparing[] = {"seeds",  "no-scheduler", "limit", "watch",
                                                "fault",  "parallel",     "json",  "csv",
                                                "report", "timeline",     NULL};

    for (const struct flag *flag = flags; flag->name; flag++) {
        if (*flag->value && is_among(flag->name, keeps ? for_comparing : for_keeping))
            return error_set(error, "--%s has no effect %s --keep", flag->name,
                             keeps ? "with" : "without");
    }
    return true;
}

bool rehearsal_flags_check(const struct testbed_options *options, struct error *error)
{
    enum mode mode;

    if (options->mode && !mode_from_name(options->mode, &mode, error))
        return error_wrap(error, "--mode: ");
    if (options->http && !monitor_check_address(options->http, error))
        return error_wrap(error, "--http: ");
    if (options->metrics_token && !options->http)
        return error_set(error, "--metrics-token is for /metrics; give --http too");
    return !options->keys || path_is_folder(options->keys) ||
           error_set(error, "--keys: %s is not a folder; make one with `tactus keygen`",
                     options->keys);
}

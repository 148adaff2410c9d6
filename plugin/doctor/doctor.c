#include "plugin/doctor/doctor.h"

#include "common/base/name.h"
#include "common/base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void doctor_add(struct doctor *doctor, enum severity severity, const char *topic,
                const char *remedy, const char *format, ...)
{
    va_list arguments;

    if (doctor->finding_count == MAX_FINDINGS)
        return;

    struct finding *finding = &doctor->findings[doctor->finding_count++];

    *finding = (struct finding){.severity = severity, .topic = topic, .remedy = remedy};
    va_start(arguments, format);
    vsnprintf(finding->text, sizeof finding->text, format, arguments);
    va_end(arguments);
    name_make_printable(finding->text);
}

bool doctor_has_failed(const struct doctor *doctor)
{
    for (size_t i = 0; i < doctor->finding_count; i++) {
        if (doctor->findings[i].severity == SEVERITY_FAILURE)
            return true;
    }
    return false;
}

void nic_text_add(struct nic_text *nics, const char *name, int port, double rate_bps)
{
    const size_t used = strlen(nics->text);

    snprintf(nics->text + used, sizeof nics->text - used, "%s%s%s%s", used > 0 ? ", " : "", name,
             port > 0 ? text_format(":%d", port).text : "",
             rate_bps > 0 ? text_format(" (%s)", units_rate(rate_bps).text).text : "");
}

#include "plugin/doctor/nic_text.h"

#include "common/base/units.h"

#include <stdio.h>

void nic_text_add(struct nic_text *nics, const char *name, int port, double rate_bps)
{
    FILE *stream = fmemopen(nics->text, sizeof nics->text - 1, "a");

    if (!stream)
        return;
    fprintf(stream, "%s%s", nics->text[0] ? ", " : "", name);
    if (port > 0)
        fprintf(stream, ":%d", port);
    if (rate_bps > 0)
        fprintf(stream, " (%s)", units_rate(rate_bps).text);
    fclose(stream);
}

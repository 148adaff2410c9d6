#include "sim/scenario/write_values.h"

#include "common/base/units.h"
#include "common/input/hostlist.h"

#include <ctype.h>
#include <string.h>

void write_text(const char *text, FILE *stream)
{
    bool is_plain = isalnum((unsigned char)text[0]) || text[0] == '/';

    for (const char *letter = text; *letter; letter++)
        is_plain = is_plain && (isalnum((unsigned char)*letter) || strchr("_./-", *letter));
    if (is_plain) {
        fputs(text, stream);
        return;
    }
    putc('"', stream);
    for (; *text; text++)
        fprintf(stream, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    putc('"', stream);
}

void write_nodes(const struct fabric *fabric, const uint32_t *nodes, size_t count, FILE *stream)
{
    struct hostlist list = {0};

    for (size_t i = 0; i < count; i++)
        hostlist_add(&list, fabric->nodes[nodes[i]].name);
    write_text(hostlist_text(&list), stream);
    hostlist_clear(&list);
}

void write_access(const struct fabric *fabric, const struct access *access, FILE *stream)
{
    fprintf(stream, "%s: %s, %s: ", access->is_write ? "write" : "read",
            units_exact_bytes(access->bytes).text, access->is_write ? "to" : "from");
    write_text(fabric->nodes[access->server].name, stream);
    if (access->files > 1)
        fprintf(stream, ", files: %u", access->files);
    if (access->open_ns > 0)
        fprintf(stream, ", open: %s", units_exact_time(access->open_ns).text);
    if (access->prefetch > 0)
        fprintf(stream, ", prefetch: %u", access->prefetch);
    if (access->every > 1)
        fprintf(stream, ", every: %u", access->every);
    if (access->by_ns > 0)
        fprintf(stream, ", by: %s", units_exact_time(access->by_ns).text);
    if (!access->is_coordinated)
        fputs(", coordinated: false", stream);
}

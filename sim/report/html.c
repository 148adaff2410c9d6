#include "sim/report/html.h"

#include <stdio.h>
#include <string.h>

struct html html_escape(const char *text)
{
    struct html html = {""};
    char name[NAME_BYTES];
    size_t length = 0;

    name_copy(name, text);
    for (const char *letter = name; *letter; letter++) {
        if (strchr("&<>\"'", *letter))
            length +=
                (size_t)snprintf(html.text + length, sizeof html.text - length, "&#%d;", *letter);
        else
            html.text[length++] = *letter;
    }
    return html;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text && (count > 0 || is_continuation(*text)); text++)
        count -= !is_continuation(*text);
    return text;
}

struct html html_shorten(const char *text, size_t max_characters)
{
    const size_t half = (max_characters - 1) / 2;
    char cut[2 * NAME_BYTES];
    size_t count = 0;

    for (const char *byte = text; *byte; byte++)
        count += !is_continuation(*byte);
    if (count <= max_characters)
        return html_escape(text);
    snprintf(cut, sizeof cut, "%.*s…%s", (int)(skip_characters(text, half) - text), text,
             skip_characters(text, count - half));
    return html_escape(cut);
}

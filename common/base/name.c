#include "common/base/name.h"

#include <string.h>

/*
 * The length of the printable character beyond ASCII at `text`, or 0. The ranges are those of RFC
 * 3629, less the C0 and C1 controls. mbrtowc() would need a locale, which is the training job's to
 * set.
 */
static size_t multibyte_length(const char *text)
{
    static const struct {
        unsigned char first_low, first_high, second_low, second_high, length;
    } forms[] = {
        {0xc2, 0xc2, 0xa0, 0xbf, 2}, {0xc3, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
        {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
        {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
    };
    const unsigned char *bytes = (const unsigned char *)text;

    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (bytes[0] < forms[i].first_low || bytes[0] > forms[i].first_high)
            continue;
        if (bytes[1] < forms[i].second_low || bytes[1] > forms[i].second_high)
            return 0;
        for (size_t rest = 2; rest < forms[i].length; rest++) {
            if ((bytes[rest] & 0xc0) != 0x80)
                return 0;
        }
        return forms[i].length;
    }
    return 0;
}

static size_t printable_length(const char *text)
{
    return *text >= ' ' && *text <= '~' ? 1 : multibyte_length(text);
}

bool name_is_valid(const char *name)
{
    if (name[0] == '\0' || strnlen(name, NAME_BYTES) == NAME_BYTES)
        return false;
    for (size_t length; *name; name += length) {
        length = printable_length(name);
        if (length == 0)
            return false;
    }
    return true;
}

void name_make_printable(char *text)
{
    while (*text) {
        const size_t length = printable_length(text);

        if (length == 0)
            *text = '?';
        text += length;
    }
}

void name_copy(char name[NAME_BYTES], const char *text)
{
    *(char *)mempcpy(name, text, strnlen(text, NAME_BYTES - 1)) = '\0';
    name_make_printable(name);
}

struct job_key job_key_of(const char *name, const char *tenant)
{
    struct job_key key = {0};

    name_copy(key.name, name);
    name_copy(key.tenant, tenant);
    return key;
}

#include "common/input/lookalike.h"

#include "common/base/array.h"

#include <string.h>

const char *lookalike_in(const char *text, size_t length)
{
    static const struct {
        const char *character;
        const char *name;
    } lookalikes[] = {
        {"\u00a0", "a no-break space (U+00A0); type a plain space"},
        {"\u202f", "a narrow no-break space (U+202F); type a plain space"},
        {"\u3000", "an ideographic space (U+3000); type a plain space"},
        {"\u200b", "a zero-width space (U+200B); delete it"},
        {"\ufeff", "a byte-order mark (U+FEFF); delete it"},
        {"\u2013", "an en dash (U+2013); type a hyphen"},
        {"\u2018", "a curly quote (U+2018); type a straight one"},
        {"\u201c", "a curly quote (U+201C); type a straight one"},
        {"\uff1a", "a full-width colon (U+FF1A); type a plain one"},
    };

    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        if (memmem(text, length, lookalikes[i].character, strlen(lookalikes[i].character)))
            return lookalikes[i].name;
    }
    return NULL;
}

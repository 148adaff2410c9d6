#include "sim/trace/json_mend.h"

#include "common/base/array.h"

#include <ctype.h>
#include <string.h>

/* Longer than any escape or word below. */
#define LOOKAHEAD_BYTES (JSON_MEND_MIN_BYTES / 2)

static bool is_escape(const char *text)
{
    if (text[1] != 'u')
        return text[1] != '\0' && strchr("\"\\/bfnrt", text[1]);
    for (size_t i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)text[i]))
            return false;
    }
    return true;
}

/* These two give how many bytes they have dealt with. */
static size_t mend_in_string(struct json_mender *mender, char *text)
{
    if (*text == '\\' && is_escape(text))
        return 2;
    if (*text == '\\' || (unsigned char)*text < ' ') {
        *text = *text == '\\' ? '/' : ' ';
        mender->mended_count++;
    }
    return 1;
}

static size_t mend_word(struct json_mender *mender, char *text)
{
    static const char *const words[] = {"infinity", "inf", "nan", "n/a"};
    const int letter = tolower((unsigned char)*text);

    for (size_t i = 0; (letter == 'i' || letter == 'n') && i < COUNT_OF(words); i++) {
        const size_t length = strlen(words[i]);

        if (strncasecmp(text, words[i], length) == 0) {
            memset(text, ' ', length);
            *text = '0';
            mender->mended_count++;
            return length;
        }
    }
    return 1;
}

size_t json_mend(struct json_mender *mender, char *bytes, size_t count)
{
    const size_t end = count < JSON_MEND_MIN_BYTES ? count : count - LOOKAHEAD_BYTES;
    size_t ready = 0;

    while (ready < end) {
        char *text = bytes + ready;

        mender->is_in_string ^= *text == '"';
        ready += mender->is_in_string ? mend_in_string(mender, text) : mend_word(mender, text);
    }
    return ready;
}

#include "sim/trace/json_repair.h"

#include "common/base/array.h"

#include <ctype.h>
#include <string.h>

/* Longer than any escape or word below. */
#define LOOKAHEAD_BYTES (JSON_REPAIR_MIN_BYTES / 2)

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
static size_t repair_in_string(struct json_repairer *repairer, char *text)
{
    if (*text == '\\' && is_escape(text))
        return 2;
    if (*text == '\\' || (unsigned char)*text < ' ') {
        *text = *text == '\\' ? '/' : ' ';
        repairer->repaired_count++;
    }
    return 1;
}

static size_t repair_word(struct json_repairer *repairer, char *text)
{
    static const char *const words[] = {"infinity", "inf", "nan", "n/a"};
    const int letter = tolower((unsigned char)*text);

    for (size_t i = 0; (letter == 'i' || letter == 'n') && i < COUNT_OF(words); i++) {
        const size_t length = strlen(words[i]);

        if (strncasecmp(text, words[i], length) == 0) {
            memset(text, ' ', length);
            *text = '0';
            repairer->repaired_count++;
            return length;
        }
    }
    return 1;
}

size_t json_repair(struct json_repairer *repairer, char *bytes, size_t count)
{
    const size_t end = count < JSON_REPAIR_MIN_BYTES ? count : count - LOOKAHEAD_BYTES;
    size_t ready = 0;

    while (ready < end) {
        char *text = bytes + ready;

        repairer->is_in_string ^= *text == '"';
        ready +=
            repairer->is_in_string ? repair_in_string(repairer, text) : repair_word(repairer, text);
    }
    return ready;
}

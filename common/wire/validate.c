#include "common/wire/validate.h"

#include <stdint.h>

/*
 * What follows a value's first byte: a count of `count_bytes`, fixed bytes, then what is counted.
 */
struct form {
    uint8_t count_bytes;
    uint8_t fixed_bytes;
    uint8_t values_per_count; /* 1 for an array, 2 for a map, 0 where it counts bytes */
};

#define FIRST_FORM 0xc0
#define LAST_FORM 0xdf

/* From the msgpack specification. The forms below and above these hold their count themselves. */
static const struct form forms[LAST_FORM - FIRST_FORM + 1] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             /* nil, unused, false, true */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

static struct form form_of(uint8_t first, uint64_t *count)
{
    *count = 0;
    if (first >= FIRST_FORM && first <= LAST_FORM)
        return forms[first - FIRST_FORM];
    if (first < 0x80 || first > LAST_FORM)
        return (struct form){0, 0, 0};
    *count = first & (first < 0xa0 ? 0x0f : 0x1f);
    return (struct form){0, 0, first < 0x90 ? 2 : first < 0xa0 ? 1 : 0};
}

bool validate_msgpack(const void *bytes, size_t length)
{
    const uint8_t *data = bytes;
    uint64_t position = 0;
    uint64_t awaited = 1;

    /* Each awaited value needs a byte at least. */
    for (; awaited > 0 && position + awaited <= length; awaited--) {
        uint64_t count;
        const struct form form = form_of(data[position++], &count);

        if (position + form.count_bytes > length)
            return false;
        for (int i = 0; i < form.count_bytes; i++)
            count = count << 8 | data[position++];
        position += form.fixed_bytes + (form.values_per_count == 0 ? count : 0);
        awaited += form.values_per_count * count;
    }
    return awaited == 0 && position == length;
}

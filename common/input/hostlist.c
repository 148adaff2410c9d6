#include "common/input/hostlist.h"

#include "common/base/array.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So that a number fits in 64 bits. */
#define MAX_DIGITS 18

struct range {
    unsigned long long first;
    unsigned long long last;
    int width;
};

struct expansion {
    bool (*visit)(void *context, const char *name, struct error *error);
    void *context;
    char name[NAME_BYTES];
};

static bool read_number(const char **text, unsigned long long *number, int *width)
{
    const size_t digits = strspn(*text, "0123456789");

    *number = strtoull(*text, NULL, 10);
    *width = (int)digits;
    *text += digits;
    return digits > 0 && digits <= MAX_DIGITS;
}

/* Reads from the "[" or "," before a range up to the "," or "]" after it. */
static bool read_range(const char **text, struct range *range)
{
    int width;

    *text += 1 + strspn(*text + 1, " ");
    if (!read_number(text, &range->first, &range->width))
        return false;
    range->last = range->first;
    if (**text == '-') {
        ++*text;
        if (!read_number(text, &range->last, &width))
            return false;
    }
    return range->first <= range->last && (**text == ',' || **text == ']');
}

static bool ends_entry(char character)
{
    return character == '\0' || character == ',' || isspace((unsigned char)character);
}

/* Checks one entry, such as "rack[1-2]n[1-4]", adds its names to the count and moves past it. */
static bool measure(const char **text, double *count, struct error *error)
{
    const char *entry = *text;
    double names = 1;

    for (; !ends_entry(**text); ++*text) {
        double choices = 0;

        if (**text == ']')
            return error_set(error, "\"%.60s\" has a ] without its [", entry);
        if (**text != '[')
            continue;
        for (struct range range; **text != ']';) {
            if (!read_range(text, &range))
                return error_set(error, "\"%.60s\" has a bad range; write one like [01-16,20]",
                                 entry);
            choices += (double)(range.last - range.first + 1);
        }
        names *= choices;
    }
    *count += names;
    return true;
}

/* Appends the rest of a checked entry, in each of its forms, to the name's first `used` bytes. */
static bool expand(struct expansion *expansion, size_t used, const char *text, struct error *error)
{
    for (; used < NAME_BYTES && !ends_entry(*text) && *text != '['; text++)
        expansion->name[used++] = *text;
    if (used >= NAME_BYTES)
        return error_set(error, "the name \"%.30s...\" is longer than %d bytes", expansion->name,
                         NAME_BYTES - 1);
    expansion->name[used] = '\0';
    if (*text != '[')
        return expansion->visit(expansion->context, expansion->name, error);

    const char *rest = strchrnul(text, ']') + 1;

    for (struct range range; *text != ']' && read_range(&text, &range);) {
        char *digits = expansion->name + used;
        size_t length = 0;

        for (unsigned long long number = range.first; number <= range.last; number++) {
            /* Printing every number would take most of a long list's time. */
            if (length > 0 && digits[length - 1] != '9')
                digits[length - 1]++;
            else
                length = (size_t)snprintf(digits, NAME_BYTES - used, "%0*llu", range.width, number);
            if (!expand(expansion, used + length, rest, error))
                return false;
        }
    }
    return true;
}

static bool find_entry(const char **text)
{
    while (**text && ends_entry(**text))
        ++*text;
    return **text != '\0';
}

bool hostlist_count(const char *list, size_t *count, struct error *error)
{
    double names = 0;

    for (const char *text = list; find_entry(&text);) {
        if (!measure(&text, &names, error))
            return false;
    }
    if (names > HOSTLIST_MAX_NAMES)
        return error_set(error, "\"%.60s\" holds over %d names", list, HOSTLIST_MAX_NAMES);
    *count += (size_t)names;
    return true;
}

bool hostlist_for_each(const char *list,
                       bool (*visit)(void *context, const char *name, struct error *error),
                       void *context, struct error *error)
{
    struct expansion expansion = {.visit = visit, .context = context};
    size_t count = 0;
    double passed = 0;

    if (!hostlist_count(list, &count, error))
        return false;
    for (const char *text = list; find_entry(&text);) {
        if (!expand(&expansion, 0, text, error) || !measure(&text, &passed, error))
            return false;
    }
    return true;
}

static void append(struct hostlist *list, const char *text)
{
    const size_t length = strlen(text);

    list->ran_out =
        list->ran_out || !ARRAY_RESERVE(list->text, list->capacity, list->length + length + 1);
    if (list->ran_out)
        return;
    memcpy(list->text + list->length, text, length + 1);
    list->length += length;
}

static void end_range(struct hostlist *list, const char *after)
{
    char last[2 + MAX_DIGITS];

    snprintf(last, sizeof last, "-%0*llu", list->width, list->last);
    append(list, list->last > list->first ? last : "");
    append(list, after);
}

static void end_entry(struct hostlist *list)
{
    if (list->name_count > 1)
        end_range(list, "]");
    /* A single name needs no bracket after all. */
    if (list->name_count == 1 && !list->ran_out)
        memmove(list->text + list->bracket, list->text + list->bracket + 1,
                list->length-- - list->bracket);
    list->name_count = 0;
}

void hostlist_add(struct hostlist *list, const char *name)
{
    const char *digits = strchr(name, '\0');
    char stem[NAME_BYTES];
    char next[2 + MAX_DIGITS];

    while (digits > name && isdigit((unsigned char)digits[-1]) && strlen(digits) < MAX_DIGITS)
        digits--;
    snprintf(stem, sizeof stem, "%.*s", (int)(digits - name), name);
    snprintf(next, sizeof next, "%0*llu", list->width, list->last + 1);
    if (list->name_count == 0 || *digits == '\0' || strcmp(stem, list->stem) != 0) {
        end_entry(list);
        append(list, list->length > 0 ? "," : "");
        append(list, stem);
        if (*digits == '\0')
            return;
        memcpy(list->stem, stem, sizeof stem);
        list->bracket = list->length;
        append(list, "[");
    } else if (strcmp(digits, next) == 0) {
        list->last++;
        list->name_count++;
        return;
    } else {
        end_range(list, ",");
    }
    append(list, digits);
    list->first = list->last = strtoull(digits, NULL, 10);
    list->width = (int)strlen(digits);
    list->name_count++;
}

const char *hostlist_text(struct hostlist *list)
{
    end_entry(list);
    return list->text && !list->ran_out ? list->text : "";
}

void hostlist_clear(struct hostlist *list)
{
    free(list->text);
    *list = (struct hostlist){0};
}

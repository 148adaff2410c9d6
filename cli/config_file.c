#include "cli/config_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct flag *find_flag(const struct flag *flags, const char *name)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (strcmp(flag->name, name) == 0)
            return flag;
    }
    return NULL;
}

static bool write_value(const struct node *node, FILE *stream, struct error *error)
{
    fputs(node->text, stream);
    for (size_t i = 0; i < node->count; i++) {
        if (!node_expect(node->items[i], NODE_SCALAR, error))
            return false;
        if (i > 0)
            fputc(node->type == NODE_MAPPING && i % 2 == 1 ? '=' : ',', stream);
        fputs(node->items[i]->text, stream);
    }
    return true;
}

static bool flatten(const struct node *node, char **text, struct error *error)
{
    size_t length;
    FILE *stream = open_memstream(text, &length);

    if (!stream)
        return error_no_memory(error);

    const bool is_written = write_value(node, stream, error);

    return fclose(stream) == 0 ? is_written : error_no_memory(error);
}

static bool is_null(const struct node *node)
{
    return strcmp(node->text, "~") == 0 || strcasecmp(node->text, "null") == 0;
}

static bool take(struct config_file *config, const struct node *key, const struct node *value,
                 struct error *error)
{
    const struct flag *flag = find_flag(config->flags, key->text);

    if (!flag || strcmp(key->text, "config") == 0)
        return node_fail(key, error, "unknown key \"%s\"; the keys are the flags that --help lists",
                         key->text);
    if (node_get(config->document.root, key->text) != value)
        return node_fail(key, error, "\"%s\" is given twice", key->text);

    const bool is_off = flag->placeholder ? value->type == NODE_MAPPING && value->count == 0
                                          : strcasecmp(value->text, "false") == 0;

    if (*flag->value || is_off)
        return true;
    if (!flag->placeholder && strcasecmp(value->text, "true") != 0)
        return node_fail(value, error, "%s is true or false", key->text);

    char **text = &config->texts[flag - config->flags];

    if (!flatten(value, text, error))
        return false;
    *flag->value = *text;
    return (**text && !is_null(value)) || node_fail(key, error, "\"%s\" has no value", key->text);
}

bool config_file_read(struct config_file *config, const char *path, const struct flag *flags,
                      struct error *error)
{
    struct source source;
    size_t flag_count = 0;

    while (flags[flag_count].name)
        flag_count++;
    config->flags = flags;
    config->texts = calloc(flag_count + 1, sizeof *config->texts);
    if (!config->texts)
        return error_no_memory(error);
    if (!source_open(&source, path, error))
        return false;

    bool is_read = document_read(&config->document, &source, error) &&
                   node_expect(config->document.root, NODE_MAPPING, error);

    source_close(&source);
    for (size_t i = 0; is_read && i < config->document.root->count; i += 2)
        is_read = take(config, config->document.root->items[i], config->document.root->items[i + 1],
                       error);
    return is_read;
}

const struct node *config_file_find(const struct config_file *config, const char *name)
{
    const struct flag *flag = config->texts ? find_flag(config->flags, name) : NULL;

    return flag && config->texts[flag - config->flags] ? node_get(config->document.root, name)
                                                       : NULL;
}

void config_file_clear(struct config_file *config)
{
    for (size_t i = 0; config->texts && config->flags[i].name; i++)
        free(config->texts[i]);
    free(config->texts);
    document_clear(&config->document);
    *config = (struct config_file){0};
}

#include "scheduler/scrape/config.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/input/document.h"
#include "model/topology/host_names.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Few switches bring their counters up to date more often. */
#define DEFAULT_INTERVAL_NS (5 * SECOND_NS)
#define MIN_TIME_NS (10 * MILLISECOND_NS)
#define MAX_TIME_NS (600 * SECOND_NS)

/* Each has a connection. */
#define MAX_TARGETS 8192

static bool set_url(struct scrape_target *target, const char *url, struct error *error)
{
    if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
        strncasecmp(url, "https://", strlen("https://")) != 0)
        return error_set(error, "a target's URL must start with http:// or https://");
    target->url = strdup(url);
    return target->url || error_no_memory(error);
}

static bool read_port(struct scrape_target *target, const struct node *key,
                      const struct node *value, const struct fabric *fabric, struct error *error)
{
    const char *own = fabric->nodes[target->node].name;
    struct fabric_link_name name;
    uint32_t link;

    if (!node_expect(key, NODE_SCALAR, error) || !node_expect(value, NODE_SCALAR, error))
        return false;
    if (!name_is_valid(key->text))
        return node_fail(key, error, "\"%.60s\" cannot be a port's name", key->text);
    snprintf(name.text, sizeof name.text, "%s:%s", own, value->text);
    if (!fabric_match_link(fabric, name.text, &link, error))
        return node_wrap(value, error);
    if (link == FABRIC_NONE || fabric->links[link].from != target->node)
        return node_fail(value, error,
                         "the fabric has no link %s; name the far end, with #2 for a second cable",
                         name.text);
    for (size_t i = 0; i < target->port_count; i++) {
        if (strcmp(target->ports[i].name, key->text) == 0)
            return node_fail(key, error, "the port %s is listed twice", key->text);
        if (target->ports[i].link == link)
            return node_fail(value, error, "%s is already on the port %s", name.text,
                             target->ports[i].name);
    }
    name_copy(target->ports[target->port_count].name, key->text);
    target->ports[target->port_count++].link = link;
    return true;
}

static bool read_ports(struct scrape_target *target, const struct node *ports,
                       const struct fabric *fabric, struct error *error)
{
    if (!node_expect(ports, NODE_MAPPING, error))
        return false;
    if (target->node == FABRIC_NONE)
        return node_fail(ports, error, "say whose ports these are, with `node`");
    target->ports = array_create(ports->count / 2, sizeof *target->ports);
    if (!target->ports)
        return error_no_memory(error);
    for (size_t i = 0; i < ports->count; i += 2) {
        if (!read_port(target, ports->items[i], ports->items[i + 1], fabric, error))
            return false;
    }
    return true;
}

static bool read_ca_file(struct scrape_target *target, const struct node *node, struct error *error)
{
    const char *name = NULL;
    struct stat file;

    if (!node_text(node, &name, error))
        return false;
    if (!name)
        return true;
    target->ca_path = path_beside(node->path, name);
    if (!target->ca_path)
        return error_no_memory(error);
    if (access(target->ca_path, R_OK) != 0 || stat(target->ca_path, &file) != 0)
        return node_fail(node, error, "cannot read %s: %s", target->ca_path, strerror(errno));
    return S_ISREG(file.st_mode) ||
           node_fail(node, error, "%s is not a file; name one of PEM certificates",
                     target->ca_path);
}

static bool read_target(struct scrape_target *target, const struct node *node,
                        const struct node *default_ca_file, const struct fabric *fabric,
                        struct error *error)
{
    const char *url = "";
    const char *name = NULL;
    const struct node *ca_file = node_get(node, "ca_file");

    if (!node_check_keys(node, "url", "node, ports, ca_file", error) ||
        !read_ca_file(target, ca_file ? ca_file : default_ca_file, error) ||
        !node_text(node_get(node, "url"), &url, error) ||
        !node_text(node_get(node, "node"), &name, error))
        return false;
    if (!set_url(target, url, error))
        return node_wrap(node_get(node, "url"), error);
    if (ca_file && strncasecmp(url, "https://", strlen("https://")) != 0)
        return node_fail(ca_file, error, "ca_file is for a URL that starts with https://");
    target->node = FABRIC_NONE;
    if (name && !fabric_find_node(fabric, name, &target->node, error))
        return node_wrap(node_get(node, "node"), error);
    return !node_get(node, "ports") || read_ports(target, node_get(node, "ports"), fabric, error);
}

static bool read_time(const struct node *node, int64_t *ns, struct error *error)
{
    return node_time(node, ns, error) &&
           (!node || (*ns >= MIN_TIME_NS && *ns <= MAX_TIME_NS) ||
            node_fail(node, error, "%s is not from 10ms to 10min", node->text));
}

static bool read_root(struct scrape_config *config, const struct node *root,
                      const struct fabric *fabric, struct error *error)
{
    if (!node_check_keys(root, "targets", "interval, timeout, ca_file", error) ||
        !read_time(node_get(root, "interval"), &config->interval_ns, error) ||
        !read_time(node_get(root, "timeout"), &config->timeout_ns, error))
        return false;

    const struct node *targets = node_get(root, "targets");

    if (!node_expect(targets, NODE_LIST, error))
        return false;
    if (targets->count > MAX_TARGETS)
        return node_fail(targets, error, "too many targets; the limit is %d", MAX_TARGETS);
    config->targets = array_create(targets->count, sizeof *config->targets);
    if (!config->targets)
        return error_no_memory(error);
    for (size_t i = 0; i < targets->count; i++) {
        if (!read_target(&config->targets[config->target_count++], targets->items[i],
                         node_get(root, "ca_file"), fabric, error))
            return false;
    }
    return true;
}

bool scrape_config_load(struct scrape_config *config, const char *source,
                        const struct fabric *fabric, struct error *error)
{
    struct document document = {0};
    struct source file;

    *config = (struct scrape_config){.interval_ns = DEFAULT_INTERVAL_NS,
                                     .timeout_ns = DEFAULT_INTERVAL_NS};
    if (strstr(source, "://")) {
        config->targets = calloc(1, sizeof *config->targets);
        if (!config->targets)
            return error_no_memory(error);
        config->targets[config->target_count++].node = FABRIC_NONE;
        return set_url(config->targets, source, error);
    }
    if (!source_open(&file, source, error))
        return false;

    const bool is_read =
        document_read(&document, &file, error) && read_root(config, document.root, fabric, error);

    document_clear(&document);
    source_close(&file);
    return is_read;
}

void scrape_config_clear(struct scrape_config *config)
{
    for (size_t i = 0; i < config->target_count; i++) {
        free(config->targets[i].url);
        free(config->targets[i].ca_path);
        free(config->targets[i].ports);
    }
    free(config->targets);
    *config = (struct scrape_config){0};
}

struct error scrape_target_name(const struct scrape_target *target, const struct fabric *fabric)
{
    const char *host = strstr(target->url, "://") + strlen("://");
    const char *at = memrchr(host, '@', strcspn(host, "/?"));
    const bool has_node = target->node != FABRIC_NONE;
    struct error name;

    host = at ? at + 1 : host;
    error_format(&name, "%s%s%.*s", has_node ? fabric->nodes[target->node].name : "",
                 has_node ? " at " : "", (int)strcspn(host, "?"), host);
    return name;
}

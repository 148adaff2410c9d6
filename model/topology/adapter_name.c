#include "model/topology/adapter_name.h"

#include "common/base/array.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* Several times what any host has, even with each card split into planes. */
#define MAX_PORTS_OF_A_HOST 256

struct claim {
    size_t port_count;
    bool repeats_device;
    bool lacks_devices; /* two of its ports cannot be told apart */
    char host[];
};

static bool mentions_maker(const char *text)
{
    static const char *const makers[] = {"Mellanox",  "ConnectX", "Connect-IB",
                                         "BlueField", "QLogic",   "InfiniHost"};

    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (strcasestr(text, makers[i]))
            return true;
    }
    return false;
}

/* Such as "MT4123". */
static bool is_part_number(const char *word)
{
    return strncasecmp(word, "MT", 2) == 0 && strspn(word + 2, DIGITS) >= 4;
}

/* Such as "NVIDIA" or "Dell". A host's name is in lower case, or has a number. */
static bool is_brand(const char *word)
{
    return isupper((unsigned char)word[0]) && !strpbrk(word, DIGITS);
}

/* Linux's names are in lower case, unlike a model such as "DGX-H100". */
static bool is_device(const char *word)
{
    return (islower((unsigned char)word[0]) || strncmp(word, "HCA", 3) == 0) &&
           strpbrk(word, DIGITS) && !is_part_number(word) && !mentions_maker(word);
}

static const char *next_word(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* The word after the host's name, unless a surer one follows it, as in "gpu01 DGX-H100 mlx5_0". */
static const char *find_device(const char *description)
{
    for (const char *word = next_word(description); *word; word = next_word(word)) {
        if (strncasecmp(word, "HCA-", 4) == 0 || strncmp(word, "mlx", 3) == 0)
            return word;
    }
    return next_word(description);
}

struct adapter_name adapter_name_parse(const char *description)
{
    const char *device = find_device(description);
    struct adapter_name name = {.is_label = strncasecmp(device, "HCA", 3) == 0};

    snprintf(name.host, sizeof name.host, "%.*s", (int)strcspn(description, " "), description);
    snprintf(name.device, sizeof name.device, "%.*s", (int)strcspn(device, " "), device);
    if (!is_device(name.device))
        name.device[0] = '\0';

    /* "bluefield1 mlx5_0" is a host's own, and "ConnectX-6 VPI" and "Mellanox CX6" are not. */
    const bool is_from_factory =
        mentions_maker(description) &&
        (is_part_number(name.host) || is_brand(name.host) ||
         (mentions_maker(name.host) && (!name.device[0] || isupper((unsigned char)name.host[0]))));

    if (is_from_factory || strncasecmp(name.host, "localhost", strlen("localhost")) == 0)
        return (struct adapter_name){0};
    return name;
}

bool adapter_claims_add(struct adapter_claims *claims, const char *description, uint32_t port)
{
    const struct adapter_name name = adapter_name_parse(description);
    char key[NAME_BYTES + 16];

    if (!name.host[0])
        return true;

    const size_t length = strlen(name.host);
    struct claim *claim =
        map_get_or_add(&claims->hosts, name.host, length, sizeof *claim + length + 1);

    if (!claim)
        return false;
    memcpy(claim->host, name.host, length);
    claim->port_count++;
    snprintf(key, sizeof key, "%s %u", name.device[0] ? description : name.host, port);
    if (!map_get(&claims->ports, key, strlen(key)))
        return map_put(&claims->ports, key, strlen(key), claim);
    *(name.device[0] ? &claim->repeats_device : &claim->lacks_devices) = true;
    return true;
}

static bool stands(const struct claim *claim)
{
    return !claim->repeats_device && claim->port_count <= MAX_PORTS_OF_A_HOST;
}

bool adapter_claims_uphold(const struct adapter_claims *claims, const char *description)
{
    const struct adapter_name name = adapter_name_parse(description);
    const struct claim *claim = map_get(&claims->hosts, name.host, strlen(name.host));

    return claim && stands(claim);
}

void adapter_claims_note(const struct adapter_claims *claims, const char *path, struct notes *notes)
{
    const struct claim *claim;
    const struct claim *example = NULL;
    size_t unsure_count = 0;

    MAP_FOR_EACH(claim, &claims->hosts) {
        if (!stands(claim))
            notes_add(notes,
                      "%s: %zu ports claim to be in \"%s\", but %s: assumed a host for each "
                      "adapter, called H-GUID (name them with --node-name-map when you list them)",
                      path, claim->port_count, claim->host,
                      claim->repeats_device ? "some name the same device" : "no host has so many");
        else if (claim->lacks_devices && unsure_count++ == 0)
            example = claim;
    }
    if (example)
        notes_add(
            notes,
            "%s: adapters name no device, but share a host's name: assumed that %s is one host "
            "with %zu NICs, and likewise for %zu more",
            path, example->host, example->port_count, unsure_count - 1);
}

void adapter_claims_clear(struct adapter_claims *claims)
{
    map_free_values(&claims->hosts);
    map_clear(&claims->ports);
}

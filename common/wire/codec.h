/*
 * Structs to and from msgpack maps, by tables of their fields.
 *
 * A field that is zero is not written, one that is absent reads as zero, and a key that the table
 * lacks is ignored. So either side may gain fields without the other noticing.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"

#include <msgpack.h>

enum field_type {
    FIELD_BOOL,
    FIELD_U32, /* or an enum */
    FIELD_U64,
    FIELD_I64,  /* not negative, and small enough to add to another */
    FIELD_REAL, /* double: finite and not negative */
    FIELD_TEXT, /* const char *: reads as printable text, and as "" where absent */
    FIELD_LIST, /* a pointer to structs, and a size_t that counts them */
};

struct field {
    const char *key;
    size_t key_length;
    enum field_type type;
    size_t offset;
    size_t count_offset;          /* LIST */
    const struct schema *element; /* LIST */
    uint32_t max;                 /* U32 */
};

struct schema {
    size_t struct_bytes;
    const struct field *fields;
    size_t field_count;
};

/*
 * The key is what is stored and sent, so a member may be renamed freely. Its C type picks the
 * encoding.
 */
/* clang-format off */
#define FIELD(key, tag, member)                                              \
    {key, sizeof(key) - 1,                                                   \
     _Generic(((struct tag *)0)->member,                                     \
              bool: FIELD_BOOL, uint32_t: FIELD_U32, uint64_t: FIELD_U64,    \
              int64_t: FIELD_I64, double: FIELD_REAL, const char *: FIELD_TEXT), \
     offsetof(struct tag, member), 0, NULL, UINT32_MAX}

/* An enum whose values are below `count`. Any other makes the map malformed. */
#define ENUM(key, tag, member, count)                                        \
    {key, sizeof(key) - 1, _Generic(((struct tag *)0)->member, uint32_t: FIELD_U32), \
     offsetof(struct tag, member), 0, NULL, (count) - 1}

#define LIST(key, tag, member, count, element_tag) \
    {key, sizeof(key) - 1, FIELD_LIST, offsetof(struct tag, member), \
     offsetof(struct tag, count), &element_tag##_schema, 0}

/* Defines `TAG_schema`. */
#define SCHEMA(tag, ...)                                      \
    static const struct field tag##_fields[] = {__VA_ARGS__}; \
    static const struct schema tag##_schema = {sizeof(struct tag), tag##_fields, COUNT_OF(tag##_fields)}
/* clang-format on */

/* One of a family of maps that are told apart by their "type". */
struct variant {
    const char *type;
    const struct schema *schema;
};

struct family {
    uint32_t version; /* written as "v"; no other is read */
    const struct variant *variants;
    size_t variant_count;
};

/* Appends a map to the buffer. False when memory runs out. */
bool codec_encode(const struct family *family, size_t variant, const void *value,
                  msgpack_sbuffer *buffer);

enum codec_result {
    CODEC_DECODED,
    CODEC_MALFORMED,
    CODEC_OTHER_VERSION,
    CODEC_UNKNOWN_TYPE,
};

/* `value` has room for any variant. Its lists and texts live in `zone` until that is cleared. */
enum codec_result codec_decode(const struct family *family, const void *bytes, size_t length,
                               msgpack_zone *zone, size_t *variant, void *value,
                               struct error *error);

/* Gives what encoding and decoding a sound value would, much faster. False when memory runs out. */
bool codec_copy(const struct schema *schema, const void *from, msgpack_zone *zone, void *to);

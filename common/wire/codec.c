#include "common/wire/codec.h"

#include "common/base/name.h"
#include "common/wire/validate.h"

#include <inttypes.h>
#include <math.h>

#define MAX_I64 (INT64_MAX / 4)

#define MEMBER(type, value, offset) (*(type *)((char *)(value) + (offset)))

static bool is_zero(const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_BOOL:
        return !MEMBER(bool, value, field->offset);
    case FIELD_U32:
        return MEMBER(uint32_t, value, field->offset) == 0;
    case FIELD_U64:
    case FIELD_I64:
        return MEMBER(uint64_t, value, field->offset) == 0;
    case FIELD_REAL:
        return MEMBER(double, value, field->offset) == 0;
    case FIELD_TEXT:
        return !MEMBER(char *, value, field->offset) || !*MEMBER(char *, value, field->offset);
    case FIELD_LIST:
        return MEMBER(size_t, value, field->count_offset) == 0;
    }
    return true;
}

static bool pack_text(msgpack_packer *packer, const char *text)
{
    const size_t length = strlen(text);

    return msgpack_pack_str(packer, length) == 0 &&
           msgpack_pack_str_body(packer, text, length) == 0;
}

static bool pack_struct(msgpack_packer *packer, const struct schema *schema, const void *value,
                        size_t more_keys);

static bool pack_list(msgpack_packer *packer, const struct field *field, const void *value)
{
    const char *items = MEMBER(char *, value, field->offset);
    const size_t count = MEMBER(size_t, value, field->count_offset);
    bool packed = msgpack_pack_array(packer, count) == 0;

    for (size_t i = 0; packed && i < count; i++)
        packed = pack_struct(packer, field->element, items + i * field->element->struct_bytes, 0);
    return packed;
}

static bool pack_field(msgpack_packer *packer, const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_BOOL:
        return msgpack_pack_true(packer) == 0;
    case FIELD_U32:
        return msgpack_pack_uint32(packer, MEMBER(uint32_t, value, field->offset)) == 0;
    case FIELD_U64:
        return msgpack_pack_uint64(packer, MEMBER(uint64_t, value, field->offset)) == 0;
    case FIELD_I64:
        return msgpack_pack_int64(packer, MEMBER(int64_t, value, field->offset)) == 0;
    case FIELD_REAL:
        return msgpack_pack_double(packer, MEMBER(double, value, field->offset)) == 0;
    case FIELD_TEXT:
        return pack_text(packer, MEMBER(char *, value, field->offset));
    case FIELD_LIST:
        return pack_list(packer, field, value);
    }
    return false;
}

/* Leaves the map open for `more_keys`. */
static bool pack_struct(msgpack_packer *packer, const struct schema *schema, const void *value,
                        size_t more_keys)
{
    size_t key_count = more_keys;

    for (size_t i = 0; i < schema->field_count; i++)
        key_count += !is_zero(&schema->fields[i], value);

    bool packed = msgpack_pack_map(packer, key_count) == 0;

    for (size_t i = 0; packed && i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];

        if (!is_zero(field, value))
            packed = pack_text(packer, field->key) && pack_field(packer, field, value);
    }
    return packed;
}

bool codec_encode(const struct family *family, size_t variant, const void *value,
                  msgpack_sbuffer *buffer)
{
    msgpack_packer packer;

    msgpack_packer_init(&packer, buffer, msgpack_sbuffer_write);
    return pack_struct(&packer, family->variants[variant].schema, value, 2) &&
           pack_text(&packer, "v") && msgpack_pack_uint32(&packer, family->version) == 0 &&
           pack_text(&packer, "type") && pack_text(&packer, family->variants[variant].type);
}

static bool is_text(const msgpack_object *object, const char *text)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size == strlen(text) &&
           memcmp(object->via.str.ptr, text, object->via.str.size) == 0;
}

static const msgpack_object *find(const msgpack_object *map, const char *key)
{
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        if (is_text(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i].val;
    }
    return NULL;
}

static bool is_count(const msgpack_object *object, uint64_t max)
{
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= max;
}

static bool read_real(const msgpack_object *object, double *real)
{
    if (is_count(object, UINT64_MAX))
        *real = (double)object->via.u64;
    else if (object->type == MSGPACK_OBJECT_FLOAT64 || object->type == MSGPACK_OBJECT_FLOAT32)
        *real = object->via.f64;
    else
        return false;
    return isfinite(*real) && *real >= 0;
}

static bool read_text(const msgpack_object *object, msgpack_zone *zone, const char **text)
{
    if (object->type != MSGPACK_OBJECT_STR)
        return false;

    const size_t length = object->via.str.size;
    char *copy = msgpack_zone_malloc(zone, length + 1);

    if (!copy)
        return false;
    if (length > 0)
        memcpy(copy, object->via.str.ptr, length);
    copy[length] = '\0';
    name_make_printable(copy);
    *text = copy;
    return true;
}

static const char *read_struct(const msgpack_object *map, const struct schema *schema,
                               msgpack_zone *zone, void *value);

/* These two return the key of the field at fault, or NULL. */
static const char *read_list(const msgpack_object *object, const struct field *field,
                             msgpack_zone *zone, void *value)
{
    if (object->type != MSGPACK_OBJECT_ARRAY)
        return field->key;

    const size_t count = object->via.array.size;
    const size_t item_bytes = field->element->struct_bytes;
    char *items = msgpack_zone_malloc(zone, count * item_bytes);
    const char *fault = items ? NULL : field->key;

    for (size_t i = 0; !fault && i < count; i++) {
        const msgpack_object *item = &object->via.array.ptr[i];

        if (item->type != MSGPACK_OBJECT_MAP)
            return field->key;
        fault = read_struct(item, field->element, zone, items + i * item_bytes);
    }
    MEMBER(char *, value, field->offset) = items;
    MEMBER(size_t, value, field->count_offset) = count;
    return fault;
}

static const char *read_field(const msgpack_object *object, const struct field *field,
                              msgpack_zone *zone, void *value)
{
    bool sound = false;

    switch (field->type) {
    case FIELD_BOOL:
        sound = object->type == MSGPACK_OBJECT_BOOLEAN;
        MEMBER(bool, value, field->offset) = sound && object->via.boolean;
        break;
    case FIELD_U32:
        sound = is_count(object, field->max);
        MEMBER(uint32_t, value, field->offset) = sound ? (uint32_t)object->via.u64 : 0;
        break;
    case FIELD_U64:
    case FIELD_I64:
        sound = is_count(object, field->type == FIELD_U64 ? UINT64_MAX : MAX_I64);
        MEMBER(uint64_t, value, field->offset) = sound ? object->via.u64 : 0;
        break;
    case FIELD_REAL:
        sound = read_real(object, &MEMBER(double, value, field->offset));
        break;
    case FIELD_TEXT:
        sound = read_text(object, zone, &MEMBER(const char *, value, field->offset));
        break;
    case FIELD_LIST:
        return read_list(object, field, zone, value);
    }
    return sound ? NULL : field->key;
}

/* Keys come in the order of the table as a rule, so the search begins after the last that was
 * found. */
static const struct field *find_field(const struct schema *schema, const msgpack_object *key,
                                      size_t *place)
{
    for (size_t i = 0; key->type == MSGPACK_OBJECT_STR && i < schema->field_count; i++) {
        const struct field *field = &schema->fields[*place];

        *place = *place + 1 < schema->field_count ? *place + 1 : 0;
        if (key->via.str.size == field->key_length &&
            memcmp(key->via.str.ptr, field->key, field->key_length) == 0)
            return field;
    }
    return NULL;
}

static const char *read_struct(const msgpack_object *map, const struct schema *schema,
                               msgpack_zone *zone, void *value)
{
    const char *fault = NULL;
    size_t place = 0;

    memset(value, 0, schema->struct_bytes);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type == FIELD_TEXT)
            MEMBER(const char *, value, schema->fields[i].offset) = "";
    }
    for (uint32_t i = 0; !fault && i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        const struct field *field = find_field(schema, &pair->key, &place);

        if (field)
            fault = read_field(&pair->val, field, zone, value);
    }
    return fault;
}

static enum codec_result identify(const struct family *family, const msgpack_object *map,
                                  size_t *variant, struct error *error)
{
    const msgpack_object *version = find(map, "v");
    const msgpack_object *type = find(map, "type");

    if (!version || !is_count(version, UINT32_MAX) || !type || type->type != MSGPACK_OBJECT_STR) {
        error_format(error, "it lacks a version or a type");
        return CODEC_MALFORMED;
    }
    if (version->via.u64 != family->version) {
        error_format(error, "it is of version %" PRIu64 ", and this Tactus reads version %" PRIu32,
                     version->via.u64, family->version);
        return CODEC_OTHER_VERSION;
    }
    for (*variant = 0; *variant < family->variant_count; ++*variant) {
        if (is_text(type, family->variants[*variant].type))
            return CODEC_DECODED;
    }
    error_format(error, "it is of a type that this Tactus does not know");
    return CODEC_UNKNOWN_TYPE;
}

enum codec_result codec_decode(const struct family *family, const void *bytes, size_t length,
                               msgpack_zone *zone, size_t *variant, void *value,
                               struct error *error)
{
    msgpack_object map;

    if (!validate_msgpack(bytes, length) ||
        msgpack_unpack(bytes, length, NULL, zone, &map) != MSGPACK_UNPACK_SUCCESS ||
        map.type != MSGPACK_OBJECT_MAP) {
        error_format(error, "it is not one whole msgpack map");
        return CODEC_MALFORMED;
    }

    const enum codec_result result = identify(family, &map, variant, error);

    if (result != CODEC_DECODED)
        return result;

    const char *fault = read_struct(&map, family->variants[*variant].schema, zone, value);

    if (!fault)
        return CODEC_DECODED;
    error_format(error, "its \"%s\" is of the wrong type or out of range", fault);
    return CODEC_MALFORMED;
}

static void *copy_into(msgpack_zone *zone, const void *from, size_t bytes)
{
    void *copy = msgpack_zone_malloc(zone, bytes);

    return copy ? memcpy(copy, from, bytes) : NULL;
}

/* Replaces what a struct points to with copies. */
static bool copy_pointees(const struct schema *schema, msgpack_zone *zone, void *value)
{
    for (const struct field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        if (field->type == FIELD_TEXT) {
            const char **text = &MEMBER(const char *, value, field->offset);

            *text = *text && **text ? copy_into(zone, *text, strlen(*text) + 1) : "";
            if (!*text)
                return false;
        } else if (field->type == FIELD_LIST) {
            const size_t item_bytes = field->element->struct_bytes;
            const size_t count = MEMBER(size_t, value, field->count_offset);
            char **items = &MEMBER(char *, value, field->offset);

            *items = count > 0 ? copy_into(zone, *items, count * item_bytes) : NULL;
            for (size_t i = 0; i < count; i++) {
                if (!*items || !copy_pointees(field->element, zone, *items + i * item_bytes))
                    return false;
            }
        }
    }
    return true;
}

bool codec_copy(const struct schema *schema, const void *from, msgpack_zone *zone, void *to)
{
    memcpy(to, from, schema->struct_bytes);
    return copy_pointees(schema, zone, to);
}

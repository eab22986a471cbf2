#include "core/engine/record.h"

#include <sodium.h>
#include <string.h>

#include "core/base/numbers.h"

enum { TEXT_MAX_BYTES = 512 };

json_t *lh_message_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *lh_message_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *lh_figure_write(double figure)
{
    return lh_known(figure) ? json_real(figure) : json_null();
}

bool lh_figure_read(const json_t *value, double *figure)
{
    *figure = json_is_number(value) ? json_number_value(value) : LH_UNKNOWN;
    return json_is_null(value) || (*figure >= 0 && *figure <= 0x1p62);
}

bool lh_fail_key(struct lh_error *err, const char *key)
{
    return lh_fail(err, "use the same version of longhaul at both ends", "a control message has a bad '%s'", key);
}

static uint64_t load_whole(const void *at, size_t size)
{
    return size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint64_t *)at;
}

static void store_whole(void *at, size_t size, uint64_t value)
{
    if (size == sizeof(uint32_t))
        *(uint32_t *)at = (uint32_t)value;
    else
        *(uint64_t *)at = value;
}

/* Either way: a peer's text reaches terminals and logs, and a cut must not split a character. */
static void copy_printable(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    to[length] = '\0';
}

static json_t *write_member(const struct lh_member *member, const void *at)
{
    char text[TEXT_MAX_BYTES];
    switch (member->type) {
    case LH_MEMBER_FLAG:
        return json_boolean(*(const bool *)at);
    case LH_MEMBER_WHOLE:
        return json_integer((json_int_t)load_whole(at, member->size));
    case LH_MEMBER_FIGURE:
        return lh_figure_write(*(const double *)at);
    case LH_MEMBER_CHOICE:
        return json_string(member->choices[load_whole(at, member->size)]);
    case LH_MEMBER_TEXT:
        copy_printable(text, sizeof(text), at);
        return json_string(text);
    case LH_MEMBER_BYTES:
        return json_string(sodium_bin2hex(text, sizeof(text), at, member->size));
    default:
        return lh_record_write(member->members, at);
    }
}

json_t *lh_record_write(const struct lh_member *members, const void *record)
{
    json_t *object = json_object();
    for (const struct lh_member *member = members; member->key; member++)
        object = lh_message_set(object, member->key, write_member(member, (const char *)record + member->offset));
    return object;
}

static bool read_word(const struct lh_member *member, const char *text, void *at)
{
    if (member->type == LH_MEMBER_TEXT) {
        copy_printable(at, member->size, text);
        return true;
    }
    if (member->type == LH_MEMBER_BYTES)
        return strlen(text) == 2 * member->size &&
               sodium_hex2bin(at, member->size, text, 2 * member->size, NULL, NULL, NULL) == 0;
    for (uint64_t i = 0; i <= member->max; i++)
        if (strcmp(member->choices[i], text) == 0) {
            store_whole(at, member->size, i);
            return true;
        }
    return false;
}

static bool read_scalar(const struct lh_member *member, const json_t *value, void *at)
{
    switch (member->type) {
    case LH_MEMBER_FLAG:
        *(bool *)at = json_is_true(value);
        return json_is_boolean(value);
    case LH_MEMBER_WHOLE:
        store_whole(at, member->size, (uint64_t)json_integer_value(value));
        return json_is_integer(value) && (uint64_t)json_integer_value(value) <= member->max;
    case LH_MEMBER_FIGURE:
        return lh_figure_read(value, at);
    default:
        return json_is_string(value) && read_word(member, json_string_value(value), at);
    }
}

bool lh_record_read(const struct lh_member *members, const json_t *object, void *record, struct lh_error *err)
{
    for (const struct lh_member *member = members; member->key; member++) {
        const json_t *value = json_object_get(object, member->key);
        void *at = (char *)record + member->offset;
        if (!value)
            continue;
        if (member->type == LH_MEMBER_RECORD ? !json_is_object(value) : !read_scalar(member, value, at))
            return lh_fail_key(err, member->key);
        if (member->type == LH_MEMBER_RECORD && !lh_record_read(member->members, value, at, err))
            return false;
    }
    return true;
}

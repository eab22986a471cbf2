#include "tools/report/wording.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "tools/report/value.h"

static void add_part(struct lh_phrase *phrase, const char *text, size_t length)
{
    size_t used = strlen(phrase->text), room = sizeof phrase->text - 1 - used;
    if (length > room)
        for (length = room; length > 0 && (text[length] & 0xc0) == 0x80;)
            length--;
    memcpy(phrase->text + used, text, length);
    phrase->text[used + length] = '\0';
}

void lh_phrase_add(struct lh_phrase *phrase, const char *text)
{
    add_part(phrase, text, strlen(text));
}

void lh_phrase_format(struct lh_phrase *phrase, const char *format, ...)
{
    char text[2 * sizeof phrase->text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    lh_phrase_add(phrase, text);
}

static void add_value(struct lh_phrase *phrase, const json_t *value, enum lh_unit unit)
{
    if (json_is_string(value))
        lh_phrase_add(phrase, json_string_value(value));
    else if (json_is_boolean(value))
        lh_phrase_add(phrase, json_is_true(value) ? "yes" : "no");
    else if (json_is_number(value))
        lh_phrase_add(phrase, lh_format(json_number_value(value), unit).text);
    for (size_t i = 0; i < json_array_size(value); i++) {
        lh_phrase_add(phrase, i ? ", " : "");
        add_value(phrase, json_array_get(value, i), unit);
    }
}

struct lh_phrase lh_phrase_value(const json_t *row, const char *at, const char *key)
{
    struct lh_phrase phrase = {""};
    add_value(&phrase, lh_value_at(row, key), lh_quantity_of(at, key)->unit);
    return phrase.text[0] ? phrase : (struct lh_phrase){"-"};
}

struct lh_phrase lh_phrase_cell(const json_t *row, const struct lh_block *table, const char *key)
{
    return lh_phrase_value(row, table->unit_from ? lh_value_text(row, table->unit_from) : table->at, key);
}

struct lh_phrase lh_phrase_date(const json_t *document)
{
    struct lh_phrase phrase = lh_phrase_value(document, NULL, "time");
    *strchrnul(phrase.text, 'T') = '\0';
    return phrase;
}

static void add_word(struct lh_phrase *phrase, const char *word, size_t length)
{
    static const char *const spellings[] = {"ACK", "ACKs", "BDP", "CE",   "CNP", "CNPs", "CPU",  "ECN",
                                            "GID", "MTU",  "NAK", "NAKs", "NIC", "NUMA", "PCIe", "PFC",
                                            "PSN", "QP",   "QPs", "RDMA", "RNR", "RTT",  "TCP"};
    for (size_t i = 0; i < LH_COUNT_OF(spellings); i++)
        if (strlen(spellings[i]) == length && strncasecmp(word, spellings[i], length) == 0)
            word = spellings[i];
    lh_phrase_add(phrase, phrase->text[0] ? " " : "");
    add_part(phrase, word, length);
}

struct lh_phrase lh_phrase_key(const char *key)
{
    struct lh_phrase phrase = {""};
    const char *ending = lh_quantity_of(NULL, key)->ending;
    for (const char *word = key; *word && strcmp(word, ending) != 0;) {
        word += strspn(word, "_.");
        size_t length = strcspn(word, "_.");
        add_word(&phrase, word, length);
        word += length;
    }
    return phrase;
}

struct lh_phrase lh_phrase_amount(const char *key, const json_t *value)
{
    const struct lh_quantity *quantity = lh_quantity_of(NULL, key);
    struct lh_phrase phrase = {""};
    add_value(&phrase, value, quantity->unit);
    if (*quantity->noun && json_is_number(value)) {
        lh_phrase_add(&phrase, " ");
        add_part(&phrase, quantity->noun, strlen(quantity->noun) - (json_number_value(value) == 1));
    }
    return phrase;
}

struct lh_phrase lh_phrase_field(const json_t *object, const struct lh_block *facts, const struct lh_field *field)
{
    if (strcasestr(lh_field_label(field), lh_quantity_of(NULL, field->key)->noun))
        return lh_phrase_value(object, facts->at, field->key);
    return lh_phrase_amount(field->key, lh_value_at(object, field->key));
}

struct lh_phrase lh_phrase_fact(const char *key, const json_t *value)
{
    struct lh_phrase phrase = lh_phrase_key(key);
    lh_phrase_format(&phrase, " %s", lh_phrase_amount(key, value).text);
    return phrase;
}

struct lh_phrase lh_phrase_note(const json_t *row, const char *key)
{
    return lh_value_text(row, key) ? lh_phrase_value(row, NULL, key) : lh_phrase_fact(key, lh_value_at(row, key));
}

struct lh_phrase lh_phrase_promise(const json_t *remedy)
{
    struct lh_phrase phrase = {""};
    const char *standing = lh_value_text(remedy, "standing");
    double goodput_bps = lh_value_number(remedy, "goodput_bps");
    bool rated = lh_known(goodput_bps);
    if (standing && strcmp(standing, "practice") == 0)
        standing = NULL;
    if (standing && strcmp(standing, "documented") == 0)
        standing = "documented, not tried";
    if (rated)
        lh_phrase_format(&phrase, "Expect %s", lh_format_rate(goodput_bps).text);
    if (standing)
        lh_phrase_format(&phrase, "%s(%s)", rated ? " " : "", standing);
    lh_phrase_add(&phrase, rated ? "." : "");
    return phrase;
}

#include "core/base/option.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/append.h"
#include "core/base/numbers.h"

bool lh_option_takes_value(const struct lh_option *option)
{
    return option->type != LH_OPTION_FLAG && option->type != LH_OPTION_IGNORED;
}

size_t lh_option_choice_count(const struct lh_option *option)
{
    size_t count = 0;
    while (option->choices && option->choices[count])
        count++;
    return option->choice_count ? option->choice_count : count;
}

static struct lh_option_value_name join_choices(const struct lh_option *option, const char *separator)
{
    struct lh_option_value_name joined = {""};
    for (size_t i = 0; i < lh_option_choice_count(option); i++)
        lh_append(joined.text, sizeof joined.text, "%s%s", i ? separator : "", option->choices[i]);
    return joined;
}

struct lh_option_value_name lh_option_value_name(const struct lh_option *option)
{
    static const char *const by_unit[] = {
        [LH_UNIT_COUNT] = "N",           [LH_UNIT_BYTES] = "SIZE",   [LH_UNIT_BPS] = "RATE",
        [LH_UNIT_NS] = "TIME",           [LH_UNIT_SECONDS] = "TIME", [LH_UNIT_METRES] = "DISTANCE",
        [LH_UNIT_FRACTION] = "FRACTION",
    };
    static const char *const by_type[LH_OPTION_IGNORED + 1] = {
        [LH_OPTION_FLAG] = "",       [LH_OPTION_TEXT] = "TEXT",  [LH_OPTION_INPUT] = "FILE",
        [LH_OPTION_OUTPUT] = "FILE", [LH_OPTION_WORDS] = "WORD", [LH_OPTION_IGNORED] = "",
    };
    if (option->choices && !option->value)
        return join_choices(option, "|");
    const char *word = by_type[option->type] ? by_type[option->type] : by_unit[option->unit];
    struct lh_option_value_name name;
    snprintf(name.text, sizeof name.text, "%s%s", option->value ? option->value : word,
             option->type == LH_OPTION_LIST && !option->value ? ",..." : "");
    return name;
}

static bool read_choice(const struct lh_option *option, const char *text, double *index, struct lh_error *err)
{
    for (size_t i = 0; i < lh_option_choice_count(option); i++) {
        if (strcasecmp(text, option->choices[i]) == 0) {
            *index = (double)i;
            return true;
        }
    }
    lh_error_set(err, NULL, "'%s' is not one of its values", text);
    lh_error_advise(err, "give one of: %s", join_choices(option, ", ").text);
    return false;
}

static bool read_value(const struct lh_option *option, const char *text, double *value, struct lh_error *err)
{
    if (option->choices)
        return read_choice(option, text, value, err);
    double type_max = option->type == LH_OPTION_U32 ? UINT32_MAX : 0x1p62;
    return lh_unit_parse_within(text, option->unit, option->min, option->max > 0 ? option->max : type_max, value, err);
}

static bool list_add(struct lh_list *list, double value, struct lh_error *err)
{
    if (list->count == LH_LIST_MAX)
        return lh_fail(err, "give fewer", "there are more than the limit of %s values",
                       lh_format_count(LH_LIST_MAX).text);
    if (!list->values)
        list->values = malloc(LH_LIST_MAX * sizeof *list->values);
    if (!list->values)
        return lh_fail_memory(err);
    list->values[list->count++] = value;
    return true;
}

/* An item is one value, or "LOW..HIGH": LOW, its doublings, and HIGH. */
static bool list_add_item(const struct lh_option *option, void *member, char *item, struct lh_error *err)
{
    char *dots = option->choices ? NULL : strstr(item, "..");
    if (dots)
        *dots = '\0';
    double low = 0;
    double high = 0;
    if (!read_value(option, item, &low, err) || !read_value(option, dots ? dots + 2 : item, &high, err)) {
        if (!option->choices && item[0] != '-' && strchr(item, '-'))
            lh_error_advise(err, "write a list as 1,4,16, or its doublings as 1..16");
        return false;
    }
    if (dots && (low == 0 || low > high))
        return lh_fail(err, "write a range as 1..64", "a range doubles from its first value up to its second");
    for (int doublings = 0; ldexp(low, doublings) < high; doublings++)
        if (!list_add(member, ldexp(low, doublings), err))
            return false;
    return list_add(member, high, err);
}

static bool words_add_item(const struct lh_option *option, void *member, char *item, struct lh_error *err)
{
    (void)option;
    struct lh_words *words = member;
    if (words->count == LH_WORDS_MAX)
        return lh_fail(err, "give fewer", "there are more than the limit of %s values",
                       lh_format_count(LH_WORDS_MAX).text);
    if (!words->words)
        words->words = malloc(LH_WORDS_MAX * sizeof *words->words);
    char *copy = words->words ? strdup(item) : NULL;
    if (!copy)
        return lh_fail_memory(err);
    words->words[words->count++] = copy;
    return true;
}

static bool add_items(const struct lh_option *option, void *member, const char *text, struct lh_error *err)
{
    char *copy = strdup(text);
    if (!copy)
        return lh_fail_memory(err);
    bool added = true;
    for (char *rest = copy; added && rest;) {
        char *item = strsep(&rest, ",");
        item += strspn(item, " ");
        if (*item == '\0')
            added = lh_fail(err, "put one comma between values", "'%s' has an empty value", text);
        else
            added = (option->type == LH_OPTION_LIST ? list_add_item : words_add_item)(option, member, item, err);
    }
    free(copy);
    return added;
}

static bool set_number(const struct lh_option *option, void *member, const char *text, struct lh_error *err)
{
    double value = 0;
    if (!read_value(option, text, &value, err))
        return false;
    if (option->type == LH_OPTION_DOUBLE)
        *(double *)member = value;
    else if (option->type == LH_OPTION_U64 || option->type == LH_OPTION_I64)
        *(uint64_t *)member = (uint64_t)value;
    else
        *(uint32_t *)member = (uint32_t)value; /* an enum's type too */
    return true;
}

bool lh_option_set(const struct lh_option *option, void *group_settings, const char *text, struct lh_error *err)
{
    void *member = (char *)group_settings + option->offset;
    switch (option->type) {
    case LH_OPTION_IGNORED:
        return true;
    case LH_OPTION_FLAG:
        *(bool *)member = true;
        return true;
    case LH_OPTION_TEXT:
    case LH_OPTION_INPUT:
    case LH_OPTION_OUTPUT:
        *(const char **)member = text;
        return *text != '\0' || lh_fail(err, "give it one, or leave the option out", "the value is empty");
    case LH_OPTION_LIST:
    case LH_OPTION_WORDS:
        return add_items(option, member, text, err);
    default:
        return set_number(option, member, text, err);
    }
}

void lh_option_release(const struct lh_option *option, void *group_settings)
{
    void *member = (char *)group_settings + option->offset;
    if (option->type == LH_OPTION_LIST) {
        struct lh_list *list = member;
        free(list->values);
        *list = (struct lh_list){0};
    } else if (option->type == LH_OPTION_WORDS) {
        struct lh_words *words = member;
        for (size_t i = 0; i < words->count; i++)
            free(words->words[i]);
        free(words->words);
        *words = (struct lh_words){0};
    }
}

#include "core/base/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

#define EXAMPLE "write it as Slurm does, such as 'a[01-04,09],b1'"
#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { DIGITS_MAX = 9, BRACKETS_MAX = 8 };

bool lh_hostlist_add(struct lh_words *names, const char *name, struct lh_error *err)
{
    if (names->count == LH_HOSTLIST_MAX)
        return lh_fail(err, "shorten the list", "the list has more than %d names", LH_HOSTLIST_MAX);
    if (names->count == 0 || lh_is_power_of_two(names->count)) {
        char **words = reallocarray(names->words, 2 * names->count + 1, sizeof *words);
        if (!words)
            return lh_fail_memory(err);
        names->words = words;
    }
    names->words[names->count] = strdup(name);
    if (!names->words[names->count])
        return lh_fail_memory(err);
    names->count++;
    return true;
}

void lh_hostlist_free(struct lh_words *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->words[i]);
    free(names->words);
    *names = (struct lh_words){0};
}

/* A pair of brackets, and the number that it stands for now. */
struct bracket {
    const char *open, *close;
    const char *next; /* the comma or the bracket after the present range */
    unsigned long value, last;
    int width;
};

/* Moves on to the range after `at`, which is "7" or "07-12". */
static bool enter_range(struct bracket *bracket, const char *at)
{
    size_t width = strspn(++at, DIGITS);
    const char *last = at[width] == '-' ? at + width + 1 : at;
    size_t last_width = strspn(last, DIGITS);
    bracket->next = last + last_width;
    bracket->value = strtoul(at, NULL, 10);
    bracket->last = strtoul(last, NULL, 10);
    bracket->width = (int)LH_MIN(width, DIGITS_MAX);
    return width > 0 && width <= DIGITS_MAX && last_width > 0 && last_width <= DIGITS_MAX &&
           bracket->value <= bracket->last && (*bracket->next == ',' || bracket->next == bracket->close);
}

static bool find_brackets(const char *item, struct bracket brackets[BRACKETS_MAX], size_t *count, struct lh_error *err)
{
    *count = 0;
    for (const char *at = item; (at = strpbrk(at, "[]")); at++) {
        struct bracket bracket = {.open = at, .close = strchr(at, ']'), .next = at};
        if (*at == ']' || !bracket.close)
            return lh_fail(err, EXAMPLE, "'%.64s' has a bracket without its match", item);
        if (*count == BRACKETS_MAX)
            return lh_fail(err, EXAMPLE, "'%.64s' has more than %d pairs of brackets", item, BRACKETS_MAX);
        while (bracket.next != bracket.close)
            if (!enter_range(&bracket, bracket.next))
                return lh_fail(err, EXAMPLE, "'%.64s' needs numbers or rising ranges between its brackets", item);
        enter_range(&bracket, bracket.open);
        brackets[(*count)++] = bracket;
        at = bracket.close;
    }
    return true;
}

/* As an odometer, with the last bracket turning fastest. False when it has come round. */
static bool advance(struct bracket *brackets, size_t count)
{
    while (count > 0) {
        struct bracket *bracket = &brackets[--count];
        if (bracket->value++ < bracket->last)
            return true;
        bool has_more = bracket->next != bracket->close;
        enter_range(bracket, has_more ? bracket->next : bracket->open);
        if (has_more)
            return true;
    }
    return false;
}

static bool expand_item(const char *item, struct lh_words *names, struct lh_error *err)
{
    struct bracket brackets[BRACKETS_MAX];
    size_t count;
    if (!find_brackets(item, brackets, &count, err))
        return false;
    do {
        char name[LH_HOSTLIST_NAME_MAX + 1];
        const char *rest = item;
        size_t length = 0;
        for (size_t i = 0; i < count && length < sizeof name; rest = brackets[i++].close + 1)
            length += (size_t)snprintf(name + length, sizeof name - length, "%.*s%0*lu", (int)(brackets[i].open - rest),
                                       rest, brackets[i].width, brackets[i].value);
        if (length + strlen(rest) >= sizeof name)
            return lh_fail(err, EXAMPLE, "'%.64s...' is longer than %d characters", item, LH_HOSTLIST_NAME_MAX);
        memcpy(name + length, rest, strlen(rest) + 1);
        if (!lh_hostlist_add(names, name, err))
            return false;
    } while (advance(brackets, count));
    return true;
}

size_t lh_hostlist_next(const char **text)
{
    for (*text += strspn(*text, SEPARATORS); **text == '#'; *text += strspn(*text, SEPARATORS))
        *text += strcspn(*text, "\n");
    size_t length = strcspn(*text, SEPARATORS "#[");
    while ((*text)[length] == '[') {
        length += strcspn(*text + length, "]\n");
        length += strcspn(*text + length, SEPARATORS "#[");
    }
    return length;
}

bool lh_hostlist_expand(const char *text, struct lh_words *names, struct lh_error *err)
{
    for (size_t length; (length = lh_hostlist_next(&text)) > 0; text += length) {
        char *item = strndup(text, length);
        bool expanded = item ? expand_item(item, names, err) : lh_fail_memory(err);
        free(item);
        if (!expanded)
            return false;
    }
    return true;
}

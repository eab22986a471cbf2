#include "advisors/perftest/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

static const struct {
    const char *from;
    char to; /* 0 drops it */
} markup[] = {
    {"\\n", LH_INNER_BREAK},
    {"<br>", LH_INNER_BREAK},
    {"<br/>", LH_INNER_BREAK},
    {"<br />", LH_INNER_BREAK},
    {"</tr>", LH_INNER_BREAK},
    {"\\t", ' '},
    {"\\r", ' '},
    {"\\", 0},
    {"&nbsp;", ' '},
    {"&#160;", ' '},
    {"&gt;", ' '},
    {"&quot;", ' '},
    {"\u2502", ' '},
    {"\u201c", ' '},
    {"\u201d", ' '},
    {"\u2019", '\''},
    {"\u2013", '-'},
    {"\u2014", '-'},
};

/* The length of the plain HTML tag at `text`, or 0. */
static size_t tag_length(const char *text)
{
    size_t length = text[0] == '<' ? 1 + strspn(text + 1, "/abcdefghijklmnopqrstuvwxyz") : 0;
    return length > 1 && text[length] == '>' ? length + 1 : 0;
}

static char next_plain(const char *text, size_t *consumed)
{
    *consumed = 1;
    if (isalnum((unsigned char)*text) || *text == ' ')
        return *text;
    if (strncmp(text, "-----", 5) == 0) {
        *consumed = strspn(text, "-");
        return LH_RULE;
    }
    for (size_t i = 0; i < LH_COUNT_OF(markup); i++) {
        if (*text == markup[i].from[0] && strncmp(text, markup[i].from, strlen(markup[i].from)) == 0) {
            *consumed = strlen(markup[i].from);
            return markup[i].to;
        }
    }
    size_t tag = tag_length(text);
    *consumed = LH_MAX(tag, 1);
    return (char)(tag || strchr("\t|;*`\">", *text) ? ' ' : *text);
}

void lh_words_strip_markup(char *text)
{
    char *out = text;
    for (size_t consumed = 0; *text; text += consumed) {
        char plain = next_plain(text, &consumed);
        if (plain)
            *out++ = plain;
    }
    *out = '\0';
}

static bool is_filler(char c)
{
    return c == ' ' || c == '_' || c == '-' || c == '#' || c == '\'';
}

const char *lh_words_match(const char *text, const char *phrase)
{
    for (; *phrase; phrase++) {
        while (is_filler(*text))
            text++;
        if (*phrase == '*')
            text += strspn(text, "0123456789");
        else if (tolower((unsigned char)*text++) != *phrase)
            return NULL;
    }
    return text;
}

const char *lh_words_first(const char *text)
{
    while (*text && !isalnum((unsigned char)*text))
        text++;
    return *text ? text : NULL;
}

const char *lh_words_next(const char *word)
{
    while (isalnum((unsigned char)*word))
        word++;
    return lh_words_first(word);
}

const char *lh_words_find(const char *text, const char *phrase)
{
    const char initials[] = {phrase[0], (char)toupper((unsigned char)phrase[0]), '\0'};
    for (const char *at = strpbrk(text, initials); at; at = strpbrk(at + 1, initials)) {
        const char *rest = at > text && isalnum((unsigned char)at[-1]) ? NULL : lh_words_match(at, phrase);
        if (rest)
            return rest;
    }
    return NULL;
}

double lh_words_count(const char *text)
{
    if (!text)
        return LH_UNKNOWN;
    text += strspn(text, " :=");
    if (!isdigit((unsigned char)*text))
        return LH_UNKNOWN;
    return (double)strtoull(text, NULL, text[0] == '0' && text[1] == 'x' ? 16 : 10);
}

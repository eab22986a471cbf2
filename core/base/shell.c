#include "core/base/shell.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool is_plain(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    return word[0] != '\0' && word[strspn(word, plain)] == '\0';
}

static bool quote(const char *word, struct lh_shell_word *out)
{
    static const char apostrophe[] = "'\\''";
    size_t length = 0;
    out->text[length++] = '\'';
    for (; *word; word++) {
        if (iscntrl((unsigned char)*word) || length + sizeof apostrophe + 1 > sizeof out->text)
            return false;
        size_t count = *word == '\'' ? sizeof apostrophe - 1 : 1;
        memcpy(out->text + length, *word == '\'' ? apostrophe : word, count);
        length += count;
    }
    out->text[length++] = '\'';
    out->text[length] = '\0';
    return true;
}

struct lh_shell_word lh_shell_word(const char *word, const char *placeholder)
{
    struct lh_shell_word out;
    if (word && is_plain(word) && strlen(word) < sizeof out.text)
        snprintf(out.text, sizeof out.text, "%s", word);
    else if (!word || !quote(word, &out))
        snprintf(out.text, sizeof out.text, "%s", placeholder);
    return out;
}

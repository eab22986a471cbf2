#include "tools/report/character.h"

#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

/* JSON and HTML are UTF-8 whatever the user's locale is. This is made once, and never changes. */
static locale_t utf8;

static void make_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Gives the locale to go back to. */
static locale_t use_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_utf8);
    return uselocale(utf8);
}

size_t lh_character_read(const char *text, unsigned *code)
{
    *code = (unsigned char)*text;
    if (isascii(*text))
        return 1;
    wchar_t wide = 0;
    locale_t before = use_utf8();
    size_t length = mbrtowc(&wide, text, strnlen(text, MB_LEN_MAX), &(mbstate_t){0});
    uselocale(before);
    bool valid = length >= 1 && length <= MB_LEN_MAX;
    *code = valid ? (unsigned)wide : 0;
    return valid ? length : 1;
}

size_t lh_character_columns(unsigned code)
{
    if (isascii((int)code) || lh_character_is_control(code))
        return 1;
    locale_t before = use_utf8();
    int columns = wcwidth((wchar_t)code);
    uselocale(before);
    return columns < 0 ? 1 : (size_t)columns;
}

bool lh_character_is_control(unsigned code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t lh_character_put(FILE *out, const char *text)
{
    unsigned code;
    size_t length = lh_character_read(text, &code);
    if (lh_character_is_control(code))
        fputc('?', out);
    else
        fwrite(text, 1, length, out);
    return length;
}

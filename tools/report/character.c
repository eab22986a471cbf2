#include "tools/report/character.h"

size_t lh_character_read(const char *text, unsigned *code)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t wanted = bytes[0] < 0xc0 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4, length = 1;
    *code = wanted == 1 ? bytes[0] : bytes[0] & (0x7fU >> wanted);
    for (; length < wanted && (bytes[length] & 0xc0) == 0x80; length++)
        *code = *code << 6 | (bytes[length] & 0x3fU);
    return length;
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

#include "core/base/append.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lh_append(char *text, size_t size_bytes, const char *format, ...)
{
    size_t length = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, size_bytes - length, format, args);
    va_end(args);
}

const char *lh_list_separator(size_t index, size_t count)
{
    if (index == 0)
        return "";
    return index + 1 < count ? ", " : " and ";
}

#include "core/base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

static const struct {
    const char *from;
    char to; /* 0 drops it */
} replacements[] = {
    {"\r\r\n", '\n'}, {"\r\n", '\n'},  {"\r", '\n'},    {"\u2028", '\n'}, {"\u00a0", ' '},
    {"\u2002", ' '},  {"\u2003", ' '}, {"\u2007", ' '}, {"\u2009", ' '},  {"\u202f", ' '},
    {"\u3000", ' '},  {"\u200b", 0},   {"\u200e", 0},   {"\u2060", 0},    {"\ufeff", 0},
};

/* The length of the control sequence (ESC [ parameters letter) at `text`, or 0. */
static size_t escape_length(const char *text, size_t left)
{
    if (left < 3 || text[0] != '\033' || text[1] != '[')
        return 0;
    size_t length = 2;
    while (length < left && text[length] >= ' ' && text[length] <= '?')
        length++;
    return length < left && text[length] >= '@' && text[length] <= '~' ? length + 1 : 0;
}

/* Consumes one byte or one sequence to replace, and gives what stands for it, or 0 for nothing. */
static char next_clean(const char *text, size_t left, size_t *consumed)
{
    *consumed = 1;
    if ((text[0] >= ' ' && text[0] <= '~') || text[0] == '\n')
        return text[0];
    size_t escape = escape_length(text, left);
    if (escape) {
        *consumed = escape;
        return 0;
    }
    for (size_t i = 0; i < LH_COUNT_OF(replacements); i++) {
        size_t length = strlen(replacements[i].from);
        if (length <= left && memcmp(text, replacements[i].from, length) == 0) {
            *consumed = length;
            return replacements[i].to;
        }
    }
    return text[0];
}

static void tidy(char *text, size_t size_bytes)
{
    char *out = text;
    for (size_t at = 0, consumed = 0; at < size_bytes; at += consumed) {
        char clean = next_clean(text + at, size_bytes - at, &consumed);
        if (clean)
            *out++ = clean;
    }
    *out = '\0';
}

static bool convert_utf16(char *in, size_t in_left, char *out, size_t *out_bytes, struct lh_error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return lh_fail(err, "save the text as UTF-8", "cannot read UTF-16: %s", strerror(errno));
    size_t out_left = *out_bytes;
    /* EINVAL is half a character at the end: a file that was cut short. */
    bool converted = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1 || errno == EINVAL;
    iconv_close(converter);
    *out_bytes -= out_left;
    return converted || lh_fail(err, "save the text as UTF-8", "the text starts as UTF-16, but is not");
}

char *lh_text_clean(const void *raw, size_t size_bytes, struct lh_error *err)
{
    bool utf16 = size_bytes >= 2 && (memcmp(raw, "\xff\xfe", 2) == 0 || memcmp(raw, "\xfe\xff", 2) == 0);
    /* For UTF-16, room for the result, which is at most half as long again, and then for iconv's input. */
    size_t text_bytes = utf16 ? size_bytes / 2 * 3 : size_bytes;
    char *text = malloc(text_bytes + 1 + (utf16 ? size_bytes : 0));
    if (!text) {
        lh_fail_memory(err);
        return NULL;
    }
    char *copy = memcpy(utf16 ? text + text_bytes + 1 : text, raw, size_bytes);
    if (utf16 && !convert_utf16(copy, size_bytes, text, &text_bytes, err)) {
        free(text);
        return NULL;
    }
    tidy(text, text_bytes);
    return text;
}

static char *read_stream(FILE *file, const char *name, struct lh_error *err)
{
    /* Pages that the file does not fill are never touched. */
    char *raw = malloc(LH_TEXT_MAX_BYTES + 1);
    if (!raw) {
        lh_fail_memory(err);
        return NULL;
    }
    size_t size_bytes = fread(raw, 1, LH_TEXT_MAX_BYTES + 1, file);
    char *text = NULL;
    if (ferror(file))
        lh_error_set(err, "give the name of a text file", "cannot read %s: %s", name, strerror(errno));
    else if (size_bytes > LH_TEXT_MAX_BYTES)
        lh_error_set(err, "cut out the part that matters", "%s is longer than the limit of 64 MiB for text", name);
    else
        text = lh_text_clean(raw, size_bytes, err);
    free(raw);
    return text;
}

const char *lh_text_file_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

char *lh_text_file_read(const char *path, struct lh_error *err)
{
    if (strcmp(path, "-") == 0)
        return read_stream(stdin, lh_text_file_name(path), err);
    FILE *file = fopen(path, "rbe");
    if (!file) {
        lh_error_set(err, "check the file's name and permissions", "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    char *text = read_stream(file, path, err);
    fclose(file);
    return text;
}

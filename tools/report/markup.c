#include "tools/report/markup.h"

#include <string.h>

#include "tools/report/wording.h"

enum { TEXT_MAX_BYTES = 4096 };

void lh_markup_text(FILE *out, const char *text)
{
    size_t done = 0;
    for (size_t length; text && text[done] && done < TEXT_MAX_BYTES; done += length) {
        unsigned code;
        length = lh_character_read(text + done, &code);
        if (lh_character_is_control(code))
            fputc('?', out);
        else if (strchr("<>&\"'", text[done]))
            fprintf(out, "&#%u;", code);
        else
            fwrite(text + done, 1, length, out);
    }
    if (text && text[done])
        fputs("…", out);
}

void lh_markup_element(FILE *out, const char *tag, const char *class, const char *text)
{
    if (!text || !*text)
        return;
    if (class)
        fprintf(out, "<%s class=\"%s\">", tag, class);
    else
        fprintf(out, "<%s>", tag);
    lh_markup_text(out, text);
    fprintf(out, "</%s>", tag);
}

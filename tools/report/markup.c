#include "tools/report/markup.h"

#include <string.h>

#include "tools/report/character.h"

enum { TEXT_MAX_BYTES = 4096 };

void lh_markup_text(FILE *out, const char *text)
{
    size_t done = 0;
    while (text && text[done] && done < TEXT_MAX_BYTES) {
        if (strchr("<>&\"'", text[done]))
            fprintf(out, "&#%d;", text[done++]);
        else
            done += lh_character_put(out, text + done);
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

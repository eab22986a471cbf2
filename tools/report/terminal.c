#include "tools/report/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "tools/report/character.h"

static const char *const escapes[] = {
    [LH_STYLE_STRONG] = "1", [LH_STYLE_FAINT] = "2",   [LH_STYLE_GOOD] = "32", [LH_STYLE_WARNING] = "33",
    [LH_STYLE_BAD] = "31",   [LH_STYLE_ACCENT] = "36", [LH_STYLE_BLUE] = "34", [LH_STYLE_MAGENTA] = "35",
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        return false;
    bool utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return utf8;
}

struct lh_terminal lh_terminal_open(FILE *out)
{
    struct lh_terminal terminal = {.out = out, .width = 80};
    int fd = fileno(out);
    if (fd < 0 || !isatty(fd))
        return terminal;
    struct winsize size = {0};
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        terminal.width = LH_MIN(LH_MAX((size_t)size.ws_col, LH_COLUMNS_MIN), LH_COLUMNS_MAX);
    const char *kind = variable("TERM");
    bool dumb = kind && strcmp(kind, "dumb") == 0;
    terminal.colour = !dumb && !variable("NO_COLOR");
    terminal.unicode = !dumb && locale_is_utf8();
    return terminal;
}

static size_t measure(const char *text, const char *end)
{
    size_t columns = 0;
    for (unsigned code; text < end; columns += lh_character_columns(code))
        text += lh_character_read(text, &code);
    return columns;
}

size_t lh_terminal_measure(const char *text)
{
    return measure(text, text + strlen(text));
}

/* The end of the longest start of the text that fits `columns`. */
static const char *fit(const char *text, const char *end, size_t columns)
{
    for (size_t used = 0; text < end;) {
        unsigned code;
        size_t length = lh_character_read(text, &code);
        used += lh_character_columns(code);
        if (used > columns)
            break;
        text += length;
    }
    return text;
}

static void put(struct lh_terminal *terminal, enum lh_style style, const char *text, const char *end)
{
    if (text == end)
        return;
    bool styled = terminal->colour && style != LH_STYLE_PLAIN;
    fprintf(terminal->out, "%*s", (int)(terminal->column - terminal->written), "");
    if (styled)
        fprintf(terminal->out, "\033[%sm", escapes[style]);
    terminal->written = terminal->column += measure(text, end);
    while (text < end)
        text += lh_character_put(terminal->out, text);
    if (styled)
        fputs("\033[0m", terminal->out);
}

void lh_terminal_put(struct lh_terminal *terminal, enum lh_style style, const char *text)
{
    put(terminal, style, text, text + strlen(text));
}

void lh_terminal_put_within(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t columns)
{
    const char *end = text + strlen(text), *dots = "..";
    size_t whole = measure(text, end), kept = columns - LH_MIN(columns, strlen(dots));
    if (whole > columns) {
        put(terminal, style, text, fit(text, end, kept / 2));
        lh_terminal_put(terminal, style, dots);
        text = fit(text, end, whole - (kept - kept / 2));
    }
    put(terminal, style, text, end);
}

void lh_terminal_tab(struct lh_terminal *terminal, size_t column)
{
    terminal->column = LH_MAX(terminal->column, column);
}

void lh_terminal_end_line(struct lh_terminal *terminal)
{
    fputc('\n', terminal->out);
    terminal->column = terminal->written = 0;
    terminal->lines++;
}

void lh_terminal_heading(struct lh_terminal *terminal, const char *title)
{
    if (terminal->lines > 0)
        lh_terminal_end_line(terminal);
    if (!title)
        return;
    lh_terminal_wrap(terminal, LH_STYLE_STRONG, title, 0);
    lh_terminal_end_line(terminal);
}

/* Leaves a space before a word of so many columns, or starts a new line for it. */
static void make_room(struct lh_terminal *terminal, size_t columns, size_t indent)
{
    if (terminal->column > indent && terminal->column == terminal->written)
        terminal->column++;
    if (terminal->column > indent && terminal->column + columns > terminal->width)
        lh_terminal_end_line(terminal);
    lh_terminal_tab(terminal, indent);
}

static bool starts_with_unit(const char *text)
{
    static const char *const units[] = {"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s", "ns",  "us", "ms",
                                        "s",   "B",    "KiB",  "MiB",  "GiB",  "TiB", "km", "QPs"};
    size_t length = strcspn(text, " .,;:)");
    for (size_t i = 0; i < LH_COUNT_OF(units); i++)
        if (strlen(units[i]) == length && strncmp(text, units[i], length) == 0)
            return true;
    return false;
}

void lh_terminal_wrap(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t indent)
{
    while (*(text += strspn(text, " "))) {
        const char *end = strchrnul(text, ' ');
        if (*end && end[-1] >= '0' && end[-1] <= '9' && starts_with_unit(end + 1))
            end = strchrnul(end + 1, ' ');
        make_room(terminal, measure(text, end), indent);
        put(terminal, style, text, end);
        text = end;
    }
}

void lh_terminal_keep_together(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t indent)
{
    size_t columns = lh_terminal_measure(text);
    if (columns == 0 || indent + columns > terminal->width) {
        lh_terminal_wrap(terminal, style, text, indent);
        return;
    }
    make_room(terminal, columns, indent);
    lh_terminal_put(terminal, style, text);
}

/* The first space that is neither quoted nor escaped. */
static const char *shell_word_end(const char *text)
{
    for (char quote = '\0'; *text && (quote || *text != ' '); text++) {
        if (*text == '\\' && quote != '\'' && text[1])
            text++;
        else if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
    }
    return text;
}

/* An option stays with its value. */
static const char *argument_end(const char *text)
{
    const char *end = shell_word_end(text);
    return *text == '-' && *end && !strchr("-# ", end[1]) ? shell_word_end(end + 1) : end;
}

static void put_comment(struct lh_terminal *terminal, const char *text, size_t indent)
{
    make_room(terminal, lh_terminal_measure(text), indent);
    for (bool first = true; *(text += strspn(text, " ")); first = false) {
        const char *end = strchrnul(text, ' ');
        if (!first && terminal->column + 1 + measure(text, end) > terminal->width) {
            lh_terminal_end_line(terminal);
            lh_terminal_tab(terminal, indent);
            lh_terminal_put(terminal, LH_STYLE_FAINT, "#");
        }
        terminal->column += !first;
        put(terminal, LH_STYLE_FAINT, text, end);
        text = end;
    }
}

/* A line of C or a Wireshark filter starts with a member, such as "frame.number", or with a bracket. */
static bool is_for_a_shell(const char *line)
{
    size_t length = strcspn(line, " =");
    return memchr(line, '/', length) || strcspn(line, ".(") >= length;
}

void lh_terminal_command(struct lh_terminal *terminal, const char *line, size_t indent)
{
    lh_terminal_tab(terminal, indent);
    if (!is_for_a_shell(line)) {
        lh_terminal_put(terminal, LH_STYLE_ACCENT, line);
        lh_terminal_end_line(terminal);
        return;
    }
    for (bool first = true; *(line += strspn(line, " ")); first = false) {
        if (*line == '#') {
            put_comment(terminal, line, indent);
            break;
        }
        const char *end = argument_end(line);
        size_t needed = 1 + measure(line, end) + (*end ? strlen(" \\") : 0);
        if (!first && terminal->column + needed > terminal->width) {
            lh_terminal_put(terminal, LH_STYLE_ACCENT, " \\");
            lh_terminal_end_line(terminal);
            lh_terminal_tab(terminal, indent + 1);
        }
        terminal->column += !first;
        put(terminal, LH_STYLE_ACCENT, line, end);
        line = end;
    }
    lh_terminal_end_line(terminal);
}

/* Pages in the man(7) macros. */
#include <ctype.h>
#include <string.h>

#include "generate.h"
#include "tools/cli/help.h"

/* Hyphens and quotes stay ASCII, so that options can be searched for and pasted. */
static void put_escaped(FILE *out, const char *text, size_t length)
{
    static const char *const escapes[] = {
        ['\\'] = "\\e", ['-'] = "\\-", ['\''] = "\\(aq", ['`'] = "\\(ga", ['~'] = "\\(ti"};
    for (size_t i = 0; i < length; i++) {
        unsigned char letter = (unsigned char)text[i];
        if (letter <= '~' && escapes[letter])
            fputs(escapes[letter], out);
        else
            fprintf(out, "%s%c", i == 0 && letter == '.' ? "\\&" : "", letter);
    }
}

static void put_text(FILE *out, const char *text)
{
    put_escaped(out, text, strlen(text));
}

static void put_line(FILE *out, const char *text)
{
    put_text(out, text);
    fputc('\n', out);
}

static void put_paragraphs(FILE *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n"), breaks = strspn(text + length, "\n");
        put_escaped(out, text, length);
        text += length + breaks;
        fputs(!*text || *text == ' ' ? "\n" : breaks > 1 ? "\n.PP\n" : "\n.br\n", out);
    }
}

/* `command` is NULL for the program's own page. */
static void put_head(FILE *out, const char *command, const char *summary)
{
    fputs(command ? ".TH LONGHAUL-" : ".TH LONGHAUL", out);
    for (const char *letter = command; letter && *letter; letter++)
        fputc(toupper(*letter), out);
    fputs(" 1 \"\" \"longhaul " LH_VERSION "\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\n", out);
    fprintf(out, "longhaul%s%s \\- ", command ? "\\-" : "", command ? command : "");
    put_line(out, summary);
}

static void put_option(FILE *out, const struct lh_option *option)
{
    fputs(".TP\n", out);
    if (option->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", out);
    put_text(out, option->name);
    if (lh_option_takes_value(option)) {
        fputs("\\fR \\fI", out);
        put_text(out, lh_option_value_name(option).text);
    }
    fputs("\\fR\n", out);
    put_line(out, lh_option_help(option).text);
}

static void put_examples(FILE *out, const struct lh_example *examples)
{
    fputs(".SH EXAMPLES\n", out);
    for (; examples->line; examples++) {
        fputs(".TP\n\\fB", out);
        put_text(out, examples->line);
        fputs("\\fR\n", out);
        put_line(out, examples->purpose);
    }
}

void lh_generate_command_page(FILE *out, const struct lh_command *command)
{
    put_head(out, command->name, command->summary);
    fprintf(out, ".SH SYNOPSIS\n.B longhaul %s\n[\\fIOPTIONS\\fR]%s", command->name, command->operands ? " " : "");
    put_line(out, command->operands ? command->operands : "");
    fputs(".SH DESCRIPTION\n", out);
    put_paragraphs(out, command->description);

    struct lh_command_option options[LH_OPTIONS_MAX];
    size_t count = lh_command_options(command, options);
    fputs(".SH OPTIONS\n", out);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(options[i].title, options[i - 1].title) != 0) {
            fputs(".SS ", out);
            put_line(out, options[i].title);
        }
        put_option(out, options[i].option);
    }
    put_examples(out, command->examples);
    fputs(".SH SEE ALSO\n.BR longhaul (1)\n", out);
}

static const char program_notes[] =
    ".SH UNITS\n"
    "Rates are decimal bits per second (40G, 100GbE, EDR); 5GB/s is bytes.\n"
    "Sizes are binary (64K, 1MiB).\n"
    "A time needs a unit (5ms), except that a bare \\fB\\-\\-time\\fR is seconds.\n"
    "A distance is km or mi of fibre.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nDone, whatever was found.\n"
    ".TP\n.B 1\nIt could not be done.\n"
    ".TP\n.B 2\nWrong usage.\n"
    ".TP\n.B 3\nA threshold (\\fB\\-\\-min\\-rate\\fR, \\fB\\-\\-fail\\-on\\fR) was crossed.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nIf set and not empty, a terminal gets no colour.\n"
    ".TP\n.BR LC_ALL \", \" LC_CTYPE \", \" LANG\nPlots are ASCII unless these choose an installed locale with "
    "UTF\\-8.\n"
    ".TP\n.B XDG_CONFIG_HOME\nKeys are kept in its folder \\fIlonghaul\\fR; by default in \\fI~/.config/longhaul\\fR.\n"
    ".SH SEE ALSO\n"
    "The manual, in \\fIshare/doc/longhaul\\fR under the installation prefix.\n";

void lh_generate_program_page(FILE *out)
{
    put_head(out, NULL, lh_program_summary);
    fputs(".SH SYNOPSIS\n.B longhaul\n.I COMMAND\n[\\fIOPTIONS\\fR]\n.SH DESCRIPTION\n"
          "Results go to standard output; progress and errors go to standard error.\n"
          "Each command has a page of its own, and takes \\fB\\-\\-help\\fR.\n",
          out);
    for (const struct lh_command_group *group = lh_command_groups; group->question; group++) {
        fprintf(out, ".SS %s\n", group->question);
        for (const struct lh_command *const *command = group->commands; *command; command++) {
            fprintf(out, ".TP\n.BR longhaul\\-%s (1)\n", (*command)->name);
            put_line(out, (*command)->summary);
        }
    }
    put_examples(out, lh_program_examples);
    fputs(program_notes, out);
}

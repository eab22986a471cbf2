#include "advisors/perftest/figures.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"

enum { NUMBER_MAX_BYTES = 40 };

static const char digits[] = "0123456789";

/* The length of the word at `text`, without the comma that may end it. */
static size_t word_length(const char *text, const char *separators)
{
    size_t length = strcspn(text, separators);
    return length > 0 && text[length - 1] == ',' ? length - 1 : length;
}

/* The mark before the decimals of this word, or 0 if it has none or it may as well group thousands. */
static char decimal_mark_of(const char *word, size_t length)
{
    size_t at = length;
    while (at > 0 && isdigit((unsigned char)word[at - 1]))
        at--;
    if (at < 2 || at == length || strspn(word, "0123456789.,") < length)
        return 0;
    bool may_group = length - at == 3 && word[0] != '0';
    return (char)(may_group ? 0 : word[at - 1]);
}

static bool is_nan(const char *word, size_t length)
{
    return length == 3 && (strncasecmp(word, "nan", 3) == 0 || strncasecmp(word, "inf", 3) == 0);
}

/* Copies the digits before the decimals to `plain`, and gives how many bytes they took; or 0. */
static size_t copy_whole_part(const char *word, size_t length, char group_mark, char *plain)
{
    size_t at = strspn(word, digits);
    memcpy(plain, word, at);
    size_t copied = at;
    bool may_group = at >= 1 && at <= 3;
    for (; may_group && at < length && word[at] == group_mark && strspn(word + at + 1, digits) == 3; at += 4) {
        memcpy(plain + copied, word + at + 1, 3);
        copied += 3;
    }
    plain[copied] = '\0';
    return at;
}

static bool parse_number(const char *word, size_t length, char mark, struct lh_number *number)
{
    bool negative = length > 1 && word[0] == '-';
    word += negative;
    length -= negative;
    *number = (struct lh_number){LH_UNKNOWN, 0};
    if (length == 0 || length > NUMBER_MAX_BYTES || !isdigit((unsigned char)word[0]))
        return is_nan(word, length);

    char plain[NUMBER_MAX_BYTES + 1];
    size_t at = copy_whole_part(word, length, mark == ',' ? '.' : ',', plain);
    size_t decimals = 0;
    if (at < length && word[at] == mark) {
        decimals = strspn(word + at + 1, digits);
        strncat(plain, word + at + 1, decimals);
        at += 1 + decimals;
    }
    long exponent = 0;
    if (at + 1 < length && tolower((unsigned char)word[at]) == 'e') {
        char *end = NULL;
        exponent = strtol(word + at + 1, &end, 10);
        at = (size_t)(end - word);
    }
    double per_one = pow(10, (double)decimals - (double)exponent);
    double value = strtod(plain, NULL) / per_one;
    number->step = 1 / per_one;
    /* Nothing that perftest prints is near this bound, which keeps all later arithmetic finite. */
    if (!negative && value < 1e15)
        number->value = value;
    return at == length && labs(exponent) < 20;
}

/* Cells apart by bare commas, as in CSV: a word has two commas or more, and they do not group thousands. */
static bool has_comma_cells(const char *word, size_t length)
{
    const char *comma = memchr(word, ',', length);
    struct lh_number ignored;
    return comma && comma != memrchr(word, ',', length) && !parse_number(word, length, '.', &ignored);
}

struct style {
    char mark;
    const char *separators;
};

static struct style style_of(const char *line)
{
    struct style style = {'.', " "};
    for (line += strspn(line, " "); *line; line += strcspn(line, " "), line += strspn(line, " ")) {
        size_t length = word_length(line, " ");
        if (has_comma_cells(line, length))
            return (struct style){'.', " ,"};
        char mark = decimal_mark_of(line, length);
        if (mark)
            style.mark = mark;
    }
    return style;
}

/* Reads the numbers that follow each other at `*text`, into `numbers` if that is not NULL. */
static size_t read_run(const char **text, struct style style, struct lh_number *numbers)
{
    struct lh_number number;
    size_t count = 0;
    for (*text += strspn(*text, " ,");; *text += strspn(*text, " ,")) {
        size_t length = word_length(*text, style.separators);
        if (!parse_number(*text, length, style.mark, &number))
            return count;
        if (numbers && count < LH_FIGURES_MAX)
            numbers[count] = number;
        count++;
        *text += length;
    }
}

void lh_figures_read(const char *line, struct lh_figures *figures)
{
    struct style style = style_of(line);
    const char *longest = line;
    size_t longest_count = 0;
    size_t total = 0;
    for (const char *at = line; *at; at += strcspn(at, style.separators)) {
        const char *start = at;
        size_t count = read_run(&at, style, NULL);
        total += count;
        if (count > longest_count) {
            longest = start;
            longest_count = count;
        }
    }
    figures->starts_line = longest == line;
    read_run(&longest, style, figures->numbers);
    figures->ends_line = *longest == '\0';
    figures->count = LH_MIN(longest_count, LH_FIGURES_MAX);
    figures->count_elsewhere = total - figures->count;
}

const char *lh_figures_read_one(const char *text, struct lh_number *number)
{
    text += strspn(text, " ");
    size_t length = strspn(text, "-+.0123456789eEinfa");
    /* In compact JSON a comma comes straight after the number, but then no digit does. */
    bool comma = text[length] == ',' && isdigit((unsigned char)text[length + 1]);
    if (comma)
        length += 1 + strspn(text + length + 1, digits);
    return parse_number(text, length, comma ? ',' : '.', number) ? text + length : NULL;
}

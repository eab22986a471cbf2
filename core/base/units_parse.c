#include "core/base/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/numbers.h"

/* Below this, a bare rate is surely in the Gb/s or Mb/s that people speak in. */
#define BARE_RATE_MIN_BPS 100e3

struct suffix {
    const char *text;
    double scale;
};

/* Data rates of a 4x port, after line coding. */
static const struct suffix infiniband_rates[] = {
    {"SDR", 8e9},   {"DDR", 16e9},  {"QDR", 32e9},  {"FDR10", 40e9},   {"FDR", 54.55e9},  {"EDR", 100e9},
    {"HDR", 200e9}, {"NDR", 400e9}, {"XDR", 800e9}, {"HDR100", 100e9}, {"NDR200", 200e9}, {0},
};

static const struct suffix times[] = {
    {"ns", 1},     {"us", 1e3}, {"usec", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3}, {"ms", 1e6},
    {"msec", 1e6}, {"s", 1e9},  {"sec", 1e9},  {"min", 60e9},    {"h", 3600e9},    {0},
};

static const struct suffix distances[] = {{"m", 1}, {"km", 1e3}, {"mi", 1609.344}, {"miles", 1609.344}, {0}};

/* Each of these returns what a suffix multiplies by, or 0 if the unit has no such suffix. */
static double look_up(const struct suffix *table, const char *text)
{
    while (table->text && strcasecmp(table->text, text) != 0)
        table++;
    return table->scale;
}

/* Consumes K, M, G or T, and gives its power. */
static int take_prefix(const char **text)
{
    static const char prefixes[] = "KMGT";
    const char *found = **text ? strchr(prefixes, toupper((unsigned char)**text)) : NULL;
    if (!found)
        return 0;
    (*text)++;
    return (int)(found - prefixes) + 1;
}

static double count_scale(const char *text)
{
    return *text == '\0';
}

static double size_scale(const char *text)
{
    static const struct suffix tails[] = {{"", 1}, {"B", 1}, {"iB", 1}, {"i", 1}, {"bytes", 1}, {0}};
    int power = take_prefix(&text);
    return power == 0 && tolower((unsigned char)*text) == 'i' ? 0 : pow(1024, power) * look_up(tails, text);
}

static double rate_scale(const char *text)
{
    static const struct suffix bits[] = {{"", 1},     {"b", 1},  {"bps", 1},   {"b/s", 1}, {"b/sec", 1},  {"bit", 1},
                                         {"bits", 1}, {"bE", 1}, {"bit/s", 1}, {"E", 1},   {"bits/s", 1}, {0}};
    int power = take_prefix(&text);
    bool binary = power > 0 && *text == 'i';
    text += binary;
    double scale = pow(binary ? 1024 : 1000, power);
    if (strcmp(text, "B/s") == 0 || strcmp(text, "B/sec") == 0 || strcmp(text, "Bps") == 0)
        return 8 * scale;
    /* "40GB" and "40GBPS" could mean bits or bytes, and a guess would be wrong by a factor of eight. */
    if (*text == 'B' && strcasecmp(text, "BE") != 0 && strncasecmp(text, "BIT", 3) != 0)
        return 0;
    return scale * look_up(bits, text);
}

static double time_scale(const char *text)
{
    return look_up(times, text);
}

static double seconds_scale(const char *text)
{
    return *text == '\0' ? 1e9 : time_scale(text);
}

static double distance_scale(const char *text)
{
    return look_up(distances, text);
}

static double fraction_scale(const char *text)
{
    return strcmp(text, "%") == 0 ? 0.01 : count_scale(text);
}

static const struct {
    const char *noun;
    const char *examples;
    double (*scale)(const char *suffix);
    bool whole;
} units[] = {
    [LH_UNIT_COUNT] = {"a whole number", "write it in digits, such as 16", count_scale, true},
    [LH_UNIT_BYTES] = {"a size", "write it as 4096, 64K or 1MiB", size_scale, true},
    [LH_UNIT_BPS] = {"a rate", "write it as 40G, 100Mb/s, EDR or, for bytes, 5GB/s", rate_scale},
    [LH_UNIT_NS] = {"a time", "write it as 20us, 5ms or 1.5s", time_scale},
    [LH_UNIT_SECONDS] = {"a time", "write it as 10, 500ms or 2min", seconds_scale},
    [LH_UNIT_METRES] = {"a distance", "write it as 1000km or 600mi", distance_scale},
    [LH_UNIT_FRACTION] = {"a fraction", "write it as 0.01% or 0.0001", fraction_scale},
};

bool lh_unit_is_infiniband_rate(const char *text)
{
    return look_up(infiniband_rates, text) != 0;
}

/* Copies `text` without its blanks, non-breaking ones too. False if it does not fit, or a blank splits the number. */
static bool squeeze(const char *text, char *out, size_t out_bytes)
{
    size_t length = 0;
    bool after_blank = false;
    while (*text) {
        size_t blank = strncmp(text, "\u00a0", 2) == 0 ? 2 : isspace((unsigned char)*text) != 0;
        if (blank == 0) {
            if (length + 1 == out_bytes || (after_blank && length > 0 && isdigit((unsigned char)*text)))
                return false;
            out[length++] = *text++;
        }
        text += blank;
        after_blank = blank > 0;
    }
    out[length] = '\0';
    return true;
}

bool lh_unit_parse(const char *text, enum lh_unit unit, double *value, struct lh_error *err)
{
    const char *examples = units[unit].examples;
    char word[64];
    if (!squeeze(text, word, sizeof word))
        return lh_fail(err, examples, "'%.64s' is not %s", text, units[unit].noun);
    if (unit == LH_UNIT_BPS && lh_unit_is_infiniband_rate(word)) {
        *value = look_up(infiniband_rates, word);
        return true;
    }
    if (word[0] == '-')
        return lh_fail(err, examples, "'%s' is negative", word);

    char *suffix = word;
    bool hexadecimal = strncasecmp(word, "0x", 2) == 0;
    bool numeric = (isdigit((unsigned char)word[0]) || word[0] == '.') && (!hexadecimal || unit == LH_UNIT_COUNT);
    double number = numeric ? strtod(word, &suffix) : 0;
    if (suffix == word || (unit == LH_UNIT_COUNT && *suffix != '\0'))
        return lh_fail(err, examples, "'%s' is not %s", word, units[unit].noun);
    double scale = units[unit].scale(suffix);
    if (scale == 0 && *suffix == '\0')
        return lh_fail(err, examples, "'%s' needs a unit", word);
    if (scale == 0)
        return lh_fail(err, examples, "'%s' is not %s: '%s' is no unit of one", word, units[unit].noun, suffix);
    if (unit == LH_UNIT_BPS && *suffix == '\0' && number > 0 && number < BARE_RATE_MIN_BPS) {
        lh_error_set(err, NULL, "'%s' needs a unit: a bare rate is bits a second", word);
        lh_error_advise(err, "write %sG for Gb/s, %sM for Mb/s, or %sb/s if you mean it", word, word, word);
        return false;
    }
    if (!(number * scale < 0x1p63))
        return lh_fail(err, examples, "'%s' is too large", word);
    if (units[unit].whole && number * scale != floor(number * scale))
        return lh_fail(err, examples, "'%s' is not a whole number%s", word, unit == LH_UNIT_BYTES ? " of bytes" : "");
    *value = unit == LH_UNIT_FRACTION ? number * scale : round(number * scale);
    return true;
}

bool lh_unit_parse_within(const char *text, enum lh_unit unit, double min, double max, double *value,
                          struct lh_error *err)
{
    if (!lh_unit_parse(text, unit, value, err))
        return false;
    if (*value >= min && *value <= max)
        return true;
    if (*value > max)
        lh_error_set(err, NULL, "'%s' is above the limit of %s", text, lh_format(max, unit).text);
    else
        lh_error_set(err, NULL, "'%s' is below the least value, %s", text, lh_format(min, unit).text);
    lh_error_advise(err, "give a value from %s to %s; %s", lh_format(min, unit).text, lh_format(max, unit).text,
                    units[unit].examples);
    return false;
}

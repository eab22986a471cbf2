#include "core/base/units.h"

#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"

static const struct lh_figure unknown = {"unknown"};

/* Three significant digits, but every digit before the point and no zero at the end of a fraction. */
static struct lh_figure digits(double value, const char *suffix)
{
    if (!lh_known(value))
        return unknown;
    struct lh_figure figure;
    double size = fabs(value);
    if (size >= 1e15 || (size > 0 && size < 1e-4)) {
        snprintf(figure.text, sizeof figure.text, "%.3g%s", value, suffix);
        return figure;
    }
    int decimals = size >= 99.95 || size == 0 ? 0 : 2 - (int)floor(log10(size));
    size_t length = (size_t)snprintf(figure.text, sizeof figure.text, "%.*f", decimals, value);
    while (decimals > 0 && figure.text[length - 1] == '0')
        length--;
    length -= figure.text[length - 1] == '.';
    snprintf(figure.text + length, sizeof figure.text - length, "%s", suffix);
    return figure;
}

static struct lh_figure scaled(double value, double step, const char *const *suffixes)
{
    while (suffixes[1] && fabs(value) >= step - 0.5) {
        value /= step;
        suffixes++;
    }
    return digits(value, *suffixes);
}

struct lh_figure lh_format_rate(double bps)
{
    return scaled(bps, 1000, (const char *const[]){" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s", NULL});
}

struct lh_figure lh_format_time(double ns)
{
    return ns == 0 ? digits(0, " s") : scaled(ns, 1000, (const char *const[]){" ns", " us", " ms", " s", NULL});
}

struct lh_figure lh_format_size(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

struct lh_figure lh_format_fraction(double fraction)
{
    return digits(fraction * 100, "%");
}

struct lh_figure lh_format_count(double count)
{
    struct lh_figure plain = digits(count, "");
    if (!(count >= 9999.5 && count < 1e15))
        return plain;
    struct lh_figure grouped = {""};
    size_t length = strlen(plain.text);
    for (size_t in = 0, out = 0; in < length; in++) {
        if (in > 0 && (length - in) % 3 == 0)
            grouped.text[out++] = ',';
        grouped.text[out++] = plain.text[in];
    }
    return grouped;
}

struct lh_figure lh_format(double value, enum lh_unit unit)
{
    switch (unit) {
    case LH_UNIT_BYTES:
        return lh_format_size(value);
    case LH_UNIT_BPS:
        return lh_format_rate(value);
    case LH_UNIT_NS:
    case LH_UNIT_SECONDS:
        return lh_format_time(value);
    case LH_UNIT_METRES:
        return scaled(value, 1000, (const char *const[]){" m", " km", NULL});
    case LH_UNIT_FRACTION:
        return lh_format_fraction(value);
    case LH_UNIT_COUNT:
        break;
    }
    return lh_format_count(value);
}

/* A size must stay exact, so it takes a prefix only if that leaves a whole number. */
static struct lh_figure argument(double value, double step, bool whole, const char *const *suffixes)
{
    while (suffixes[1] && value >= step && (!whole || fmod(value, step) == 0)) {
        value /= step;
        suffixes++;
    }
    struct lh_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*g%s", whole ? 17 : 4, value, *suffixes);
    return figure;
}

struct lh_figure lh_format_argument(double value, enum lh_unit unit)
{
    switch (unit) {
    case LH_UNIT_BYTES:
        return argument(value, 1024, true, (const char *const[]){"", "K", "M", "G", NULL});
    case LH_UNIT_BPS:
        return argument(value, 1000, false, (const char *const[]){"b/s", "k", "M", "G", "T", NULL});
    case LH_UNIT_NS:
    case LH_UNIT_SECONDS:
        return argument(value, 1000, false, (const char *const[]){"ns", "us", "ms", "s", NULL});
    case LH_UNIT_METRES:
        return argument(value, 1000, false, (const char *const[]){"m", "km", NULL});
    case LH_UNIT_FRACTION:
        return argument(value * 100, 1, false, (const char *const[]){"%", NULL});
    case LH_UNIT_COUNT:
        break;
    }
    return argument(value, 1, true, (const char *const[]){"", NULL});
}

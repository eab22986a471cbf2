/* Quantities as people write and read them. Everything inside the program is in bits per second, ns and bytes. */
#pragma once

#include "core/base/error.h"

enum lh_unit {
    LH_UNIT_COUNT,    /* a whole number: "16", "0x68" */
    LH_UNIT_BYTES,    /* binary: "64K", "1MiB" */
    LH_UNIT_BPS,      /* decimal: "40G", "40 Gb/s", "100GbE", "EDR"; "5GB/s" is bytes; from 1 to 99,999 needs a unit */
    LH_UNIT_NS,       /* needs a unit: "5ms" */
    LH_UNIT_SECONDS,  /* as LH_UNIT_NS, and in ns too, but a bare number is seconds */
    LH_UNIT_METRES,   /* needs a unit: "1000km", "600mi" */
    LH_UNIT_FRACTION, /* "0.01%" or "0.0001" */
};

/* Reads a finite value that is not negative. The error quotes the text, and its remedy gives examples. */
bool lh_unit_parse(const char *text, enum lh_unit unit, double *value, struct lh_error *err);

/* As lh_unit_parse(), and refuses a value outside [min, max] by naming the limit. */
bool lh_unit_parse_within(const char *text, enum lh_unit unit, double min, double max, double *value,
                          struct lh_error *err);

/* True for "EDR" and the other names of InfiniBand rates. */
bool lh_unit_is_infiniband_rate(const char *text);

/* Returned by value, so that lh_format_rate(x).text can be an argument of printf. It lasts for that statement. */
struct lh_figure {
    char text[32];
};

/* For reading, to three significant digits. What is unknown gives "unknown". */
struct lh_figure lh_format_rate(double bps);          /* "13.4 Gb/s" */
struct lh_figure lh_format_time(double ns);           /* "5 ms" */
struct lh_figure lh_format_size(double bytes);        /* "64 KiB" */
struct lh_figure lh_format_count(double count);       /* "24,415" */
struct lh_figure lh_format_fraction(double fraction); /* "96%" */
struct lh_figure lh_format(double value, enum lh_unit unit);

/* For a command line, which lh_unit_parse() reads back: "64K", "1000000", "40G", "5ms". */
struct lh_figure lh_format_argument(double value, enum lh_unit unit);

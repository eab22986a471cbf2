#include "advisors/history/levels.h"

#include <stdlib.h>

#include "core/base/numbers.h"

/* Two steady runs of one workload differ by about this much, which neither's own margin shows. */
#define LEAST_CHANGE 0.03

/* The median difference between two normal samples, in standard deviations. */
#define MEDIAN_DIFFERENCE 0.954

/* Fewer in a row are a bad night and no new level, unless they are the latest. */
enum { LASTING = 3 };

/* Each measurement is held against the first month of its level, so that a slow drift cannot take the level along. */
enum { SETTLING = 30 };

struct search {
    const struct lh_measured *measured;
    size_t count;
    double *scratch; /* room for `count` */
};

static int ascending(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static struct lh_level level_of(const struct search *search, size_t first, size_t count)
{
    struct lh_level level = {.first = first, .count = count};
    for (size_t i = 0; i < count; i++)
        search->scratch[i] = search->measured[first + i].value;
    level.value = median(search->scratch, count);
    for (size_t i = 0; i < count; i++)
        search->scratch[i] = search->measured[first + i].margin;
    level.margin = median(search->scratch, count);
    return level;
}

/* From the differences between neighbours, of which a change of level spoils only one. */
static double scatter_of(const struct search *search)
{
    if (search->count < 3)
        return 0;
    size_t count = search->count - 1;
    for (size_t i = 0; i < count; i++)
        search->scratch[i] = fabs(search->measured[i + 1].value - search->measured[i].value);
    qsort(search->scratch, count, sizeof *search->scratch, ascending);
    double deviation = search->scratch[(count - 1) / 2] / MEDIAN_DIFFERENCE;
    /* Three standard deviations, and more while a few measurements give only a rough one. */
    return (3 + 10 / (double)count) * deviation;
}

static double allowed_change(const struct lh_levels *levels, const struct lh_level *from, double margin)
{
    double margins = hypot(from->margin, margin);
    if (lh_known(levels->tolerance.fraction))
        return fmax(levels->tolerance.fraction * from->value, levels->tolerance.counted ? margins : 0);
    return fmax(fmax(margins, levels->scatter), LEAST_CHANGE * from->value);
}

/* Whether the `count` measurements from `first` on all lie beyond `level`, and on one side of it. */
static bool departs(const struct lh_levels *levels, const struct lh_level *level, const struct lh_measured *first,
                    size_t count)
{
    double side = first->value > level->value ? 1 : -1;
    for (size_t i = 0; i < count; i++)
        if (!(side * (first[i].value - level->value) > allowed_change(levels, level, first[i].margin)))
            return false;
    return true;
}

/* A small change may take some measurements to stand out. It began with the first that is nearer to the new level. */
static size_t start_of_change(const struct search *search, const struct lh_level *old, const struct lh_level *new)
{
    size_t first = new->first;
    for (; first - 1 > old->first; first--) {
        double value = search->measured[first - 1].value;
        if (fabs(value - new->value) >= fabs(value - old->value))
            break;
    }
    return first;
}

static void split(const struct search *search, struct lh_levels *levels)
{
    size_t first = 0;
    for (size_t at = 1; at < search->count; at++) {
        struct lh_level level = level_of(search, first, LH_MIN(at - first, SETTLING));
        size_t ahead = LH_MIN(search->count - at, LASTING);
        if (!departs(levels, &level, &search->measured[at], ahead))
            continue;
        struct lh_level next = level_of(search, at, ahead);
        size_t start = start_of_change(search, &level, &next);
        levels->items[levels->count++] = level_of(search, first, start - first);
        first = start;
    }
    levels->items[levels->count++] = level_of(search, first, search->count - first);
}

bool lh_levels_find(struct lh_levels *levels, const struct lh_measured *measured, size_t count,
                    struct lh_tolerance tolerance, struct lh_error *err)
{
    *levels = (struct lh_levels){.tolerance = tolerance};
    if (count == 0)
        return true;
    struct search search = {measured, count, calloc(count, sizeof *search.scratch)};
    levels->items = search.scratch ? calloc(count, sizeof *levels->items) : NULL;
    if (levels->items) {
        levels->scatter = scatter_of(&search);
        split(&search, levels);
    }
    free(search.scratch);
    return levels->items || lh_fail_memory(err);
}

void lh_levels_free(struct lh_levels *levels)
{
    free(levels->items);
    *levels = (struct lh_levels){0};
}

static bool is_worse(const struct lh_levels *levels, const struct lh_level *level, const struct lh_level *best,
                     double sign)
{
    return sign * (best->value - level->value) > allowed_change(levels, best, level->margin);
}

struct lh_decline lh_levels_decline(const struct lh_levels *levels, bool higher_is_better)
{
    if (levels->count < 2)
        return (struct lh_decline){0};
    double sign = higher_is_better ? 1 : -1;
    const struct lh_level *best = levels->items, *last = &levels->items[levels->count - 1];
    for (const struct lh_level *level = best; level < last; level++)
        best = sign * level->value >= sign * best->value ? level : best;
    if (!is_worse(levels, last, best, sign))
        return (struct lh_decline){0};
    const struct lh_level *since = last;
    while (is_worse(levels, since - 1, best, sign))
        since--;
    return (struct lh_decline){best, since, last, allowed_change(levels, best, last->margin)};
}

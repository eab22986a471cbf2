#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lh_error_set(struct lh_error *err, const char *remedy, const char *cause_format, ...)
{
    struct lh_error fresh;
    va_list args;
    va_start(args, cause_format);
    vsnprintf(fresh.cause, sizeof fresh.cause, cause_format, args);
    va_end(args);
    snprintf(fresh.remedy, sizeof fresh.remedy, "%s", remedy ? remedy : "");
    *err = fresh;
}

void lh_error_advise(struct lh_error *err, const char *remedy_format, ...)
{
    char remedy[sizeof err->remedy];
    va_list args;
    va_start(args, remedy_format);
    vsnprintf(remedy, sizeof remedy, remedy_format, args);
    va_end(args);
    memcpy(err->remedy, remedy, strlen(remedy) + 1);
}

void lh_error_prefix(struct lh_error *err, const char *context_format, ...)
{
    char context[sizeof err->cause / 2];
    va_list args;
    va_start(args, context_format);
    vsnprintf(context, sizeof context, context_format, args);
    va_end(args);
    lh_error_set(err, err->remedy, "%s: %s", context, err->cause);
}

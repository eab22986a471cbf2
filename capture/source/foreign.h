/* What to say of a file that is no capture that we read. */
#pragma once

#include "core/base/bytes.h"
#include "core/base/error.h"

enum { LH_FOREIGN_SAMPLE_BYTES = 2048 };

/* Fills `err` with what the file seems to be, going by its first bytes, and what to do with such a file. */
void lh_foreign_explain(const char *name, struct lh_cursor start, struct lh_error *err);

/* The library's side of the shared records. Without them, every function here does nothing. One thread at a time. */
#pragma once

#include "preload/record/records.h"

/* Maps the records that `value`, the value of LH_RECORDS_VARIABLE, leads to. It may be NULL. */
void lh_shared_attach(const char *value);

/* A copy of what the records had when they were mapped. Any thread may read it. */
const struct lh_boost_settings *lh_shared_boost_settings(void);

void lh_shared_count(enum lh_program_count count);

/* A record that holds only `settings`, and its index; or NULL. Its memory stays mapped for good. */
struct lh_qp_record *lh_shared_open(const struct lh_qp_settings *settings, uint32_t *index);

void lh_shared_close(uint32_t index);

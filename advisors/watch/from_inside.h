/* Turns what the preloaded library recorded into what `watch` judges. */
#pragma once

#include "advisors/watch/history.h"
#include "advisors/watch/watched.h"
#include "preload/record/records.h"

/* Follows one record while the program writes to it. Zero it to start. The program may have damaged the record. */
struct lh_record_reader {
    uint64_t timed; /* the number of the last timing that was read */
    struct lh_history *history;
};

/* Takes in what is new. Call it every few milliseconds, at uneven times. False if memory ran out. */
bool lh_record_reader_look(struct lh_record_reader *reader, const struct lh_qp_record *record);

struct lh_watched_qp lh_record_reader_qp(const struct lh_record_reader *reader, const struct lh_qp_record *record,
                                         int64_t now_ns);

/* Leaves it zeroed. */
void lh_record_reader_close(struct lh_record_reader *reader);

/* Says why there is no limit to name, if no QP sent anything, and whether QPs were left out. */
void lh_program_findings(const uint32_t counts[LH_PROGRAM_COUNTS], const struct lh_watched *watched,
                         struct lh_findings *findings);

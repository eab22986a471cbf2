#include "capture/live/recorder.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "capture/source/thread.h"

struct lh_recorder {
    struct lh_source *source;
    struct lh_progress progress;
    pthread_t thread;
    atomic_bool finishing, unwanted;
    bool whole; /* this and `err` are the thread's until it is joined */
    struct lh_error err;
};

static bool go_on(void *context, double fraction, const char *status)
{
    (void)fraction;
    (void)status;
    struct lh_recorder *recorder = context;
    return !atomic_load(&recorder->finishing);
}

static void *record(void *context)
{
    struct lh_recorder *recorder = context;
    struct lh_batch batch;
    do
        recorder->whole = lh_source_next(recorder->source, &batch, &recorder->err);
    while (recorder->whole && batch.count > 0);
    return NULL;
}

struct lh_recorder *lh_recorder_start(const struct lh_live_options *live, struct lh_error *err)
{
    struct lh_recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        (void)lh_fail_memory(err);
        return NULL;
    }
    recorder->progress = (struct lh_progress){go_on, recorder};
    const struct lh_source_options options = {.threads = 1, .progress = &recorder->progress};
    struct lh_live_options own = *live;
    own.unwanted = &recorder->unwanted;
    recorder->source = lh_live_open(&own, &options, err);
    if (recorder->source) {
        int code = lh_thread_start(&recorder->thread, record, recorder);
        if (code == 0)
            return recorder;
        lh_error_set(err, "raise ulimit -u", "cannot start a thread for the capture: %s", strerror(code));
    }
    lh_source_close(recorder->source);
    free(recorder);
    return NULL;
}

bool lh_recorder_finish(struct lh_recorder *recorder, bool keep, struct lh_source_totals *totals, struct lh_error *err)
{
    atomic_store(&recorder->unwanted, !keep);
    atomic_store(&recorder->finishing, true);
    pthread_join(recorder->thread, NULL);
    *totals = *lh_source_totals(recorder->source);
    bool whole = recorder->whole;
    if (!whole)
        *err = recorder->err;
    lh_source_close(recorder->source);
    free(recorder);
    return whole;
}

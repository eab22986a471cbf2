#include "captured_path.h"

#include "capture/source/writer.h"
#include "check.h"
#include "core/base/numbers.h"

struct captured_trial captured_trial_draw(uint32_t seed)
{
    static const enum lh_limit faults[] = {LH_LIMIT_LOSS,  LH_LIMIT_LOSS,       LH_LIMIT_CONGESTION,
                                           LH_LIMIT_PAUSE, LH_LIMIT_REORDERING, LH_LIMIT_RECEIVER_NOT_READY};
    struct trial trial = trial_draw(2000000 + seed, 32, 1000);
    trial_settle(&trial);
    int64_t duration_ns = trial.simulation.settings.duration_ns; /* some forty round trips, whatever the faults cost */
    const struct lh_path *path = &trial.simulation.path.path;
    double place = lh_random_fraction(&trial.random);
    trial_add(&trial, ",tap=%.2f", place < 1.0 / 3 ? 0 : place > 2.0 / 3 ? 1 : 3 * place - 1);
    if (draw_chance(&trial, 1.0 / 3))
        trial_add(&trial, ",routers=none");
    if (draw_chance(&trial, 0.5)) {
        trial_add(&trial, ",port=%.0fM", ceil(path->rate_bps / 1e6 * draw(&trial, 1.5, 10)));
        if (draw_chance(&trial, 0.7))
            trial_add(&trial, ",queue=%.0f", fmax(lh_bdp_bytes(path) * draw(&trial, 0.3, 100), 16.0 * path->mtu));
    }
    if (draw_chance(&trial, 1.0 / 3))
        trial_add(&trial, ",jitter=%.0fns", ceil((double)path->rtt_ns * draw(&trial, 0.001, 0.03)));
    double kind = lh_random_fraction(&trial.random);
    if (kind < 1.0 / 3)
        trial_trouble(&trial, faults[seed % LH_COUNT_OF(faults)]);
    else if (kind > 0.9)
        trial.simulation.settings.rate_limit_bps = round(trial.model.goodput_bps * draw(&trial, 0.2, 1));
    assert_true(lh_sim_parse(trial.host, &trial.simulation.path, &(struct lh_error){0}));
    trial.simulation.settings.duration_ns = duration_ns;
    double start = draw_chance(&trial, 0.2) ? draw(&trial, 0.1, 0.4) : 0;
    return (struct captured_trial){trial, start};
}

struct recorder {
    struct lh_writer *writer;
    int64_t wait_ns, from_ns;
};

static void write_frame(void *context, int64_t time_ns, const uint8_t *bytes, size_t captured_bytes, size_t wire_bytes)
{
    struct recorder *recorder = context;
    struct lh_error err;
    struct lh_record record = {time_ns, bytes, (uint32_t)captured_bytes, (uint32_t)wire_bytes};
    if (!recorder->from_ns)
        recorder->from_ns = time_ns + recorder->wait_ns;
    if (time_ns >= recorder->from_ns)
        assert_true(lh_writer_add(recorder->writer, &record, &err));
}

bool captured_trial_run(const struct captured_trial *captured, const char *file, struct lh_simulated *simulated)
{
    struct lh_error err;
    struct lh_simulation simulation = captured->trial.simulation;
    struct recorder recorder = {
        .writer = lh_writer_open(file, lh_sim_link_type(&simulation.path), simulation.path.snap_bytes, &err),
        .wait_ns = (int64_t)(captured->start * (double)simulation.settings.duration_ns),
    };
    assert_non_null(recorder.writer);
    simulation.tap = &(struct lh_sim_tap){write_frame, &recorder};
    bool ran = lh_simulate(&simulation, simulated, &err);
    assert_true(lh_writer_close(recorder.writer, &err));
    return ran;
}

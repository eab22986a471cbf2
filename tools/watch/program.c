#include "tools/watch/program.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "tools/cli/document.h"
#include "tools/watch/launch.h"
#include "tools/watch/ports.h"
#include "tools/watch/recording.h"
#include "tools/watch/result.h"

/*
 * A record holds the timings of 25 ms, unless requests come faster than the budget for timing. Each pause is up to
 * twice this, at random, so as not to fall in step with the program. With very many QPs we look less often.
 */
#define LOOK_EVERY_NS (12 * LH_NS_PER_MS)
#define LOOK_EVERY_NS_PER_QP (10 * LH_NS_PER_US)

static json_t *program_json(const struct lh_call *call, const struct lh_program_recording *recording)
{
    json_t *words = json_array();
    for (size_t i = 0; i < call->operand_count; i++)
        words = lh_json_append(words, lh_json_text(call->operands[i]));
    int status = call->program_status;
    return LH_JSON_OBJECT({"arguments", words},
                          {"exit_status", WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : json_null()},
                          {"signal", WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : json_null()},
                          {"processes", json_integer(recording->counts[LH_COUNT_PROCESSES])});
}

static bool follow(struct lh_call *call, struct lh_program_recording *recording, struct lh_error *err)
{
    struct lh_launch launch;
    call->ran_program = lh_launch_start(&launch, call->operands, err);
    int64_t pause_ns = LOOK_EVERY_NS;
    while (call->ran_program && lh_launch_wait(&launch, pause_ns + lrand48() % pause_ns))
        pause_ns = LOOK_EVERY_NS + (int64_t)lh_program_recording_read(recording) * LOOK_EVERY_NS_PER_QP;
    call->program_status = launch.status;
    lh_program_recording_finish(recording);
    return call->ran_program;
}

/* A QP that is not shown still has its share of the port's counters. */
static void note_hidden(const struct lh_watched_qp *qp, struct lh_watched *watched)
{
    for (size_t i = 0; i < watched->port_count; i++)
        if (lh_watched_qp_on_port(qp, watched->ports[i].facts.device, watched->ports[i].number))
            watched->ports[i].hidden_volume += lh_watched_qp_volume(qp);
}

static json_t *report(struct lh_call *call, const struct lh_watch_settings *settings,
                      const struct lh_program_recording *recording, struct lh_watched *watched, int64_t duration_ns)
{
    for (size_t i = 0; i < recording->qp_count; i++) {
        if (lh_watch_shows(settings, &recording->qps[i]))
            watched->qps[watched->qp_count++] = recording->qps[i];
        else
            note_hidden(&recording->qps[i], watched);
    }
    json_t *result = lh_watch_result(watched, &settings->request, duration_ns, &call->findings);
    if (watched->qp_count == 0 && recording->qp_count > 0)
        lh_findings_add(&call->findings, "no-qp", LH_SEVERITY_WARNING,
                        "None of the program's QPs is on that device and to that peer.");
    else
        lh_program_findings(recording->counts, watched, &call->findings);
    return lh_json_set(result, "program", program_json(call, recording));
}

enum lh_exit lh_watch_program(struct lh_call *call, const struct lh_watch_settings *settings,
                              const struct lh_watch_additions *additions, struct lh_error *err)
{
    struct lh_program_recording recording;
    struct lh_watch_ports ports = {0};
    enum lh_exit status = LH_EXIT_FAILED;
    bool ready = lh_program_recording_open(&recording, err) && lh_watch_ports_open(&ports, err);
    if (ready && additions->prepare)
        additions->prepare(call, recording.records);
    int64_t start_ns = lh_clock_now_ns();
    if (ready && follow(call, &recording, err)) {
        lh_watch_ports_read(&ports);
        struct lh_watched watched = {.qps = recording.qps, .port_count = ports.count, .ports = ports.items};
        status = lh_call_finish(call, report(call, settings, &recording, &watched, lh_clock_now_ns() - start_ns), err);
        if (additions->add_findings)
            additions->add_findings(call, &watched);
    }
    lh_watch_ports_close(&ports);
    lh_program_recording_close(&recording);
    return status;
}

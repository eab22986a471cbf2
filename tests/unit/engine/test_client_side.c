/* A client against a server that does not keep to the protocol. Its own port is simulated, so deadlines pass at once.
 */
#include <sys/socket.h>

#include "check.h"
#include "core/engine/client.h"
#include "engine/rig.h"

#define PREPARED "{'type': 'prepared', 'groups': [{'qps': [{}, {}]}]}"
#define DONE "{'type': 'done'}"

static struct lh_error err;
static struct lh_channel server;

/* A session whose server has already said all of `script`, which ends with NULL, and will say no more. */
static struct lh_session *scripted_session(const char *const *script)
{
    struct lh_session *session = simulated_session("sim:rate=10G,rtt=1ms");
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    lh_far_end_close(&session->far);
    session->far = (struct lh_far_end){.channel = lh_channel_of(fds[0], "the server")};
    server = lh_channel_of(fds[1], "the client");
    for (; *script; script++)
        assert_true(lh_channel_send(&server, message_of(*script), &err));
    return session;
}

static void assert_run_fails(struct lh_session *session, const char *cause)
{
    struct lh_run_settings settings = usual_settings();
    settings.direction = LH_RUN_REVERSE;
    settings.interval_ns = LH_NS_PER_S;
    struct lh_run_result result;
    assert_false(lh_session_run(session, &settings, NULL, &result, &err));
    assert_contains(err.cause, cause);
    lh_run_result_free(&result);
    lh_session_close(session);
    lh_channel_close(&server);
}

TEST(a_server_that_posts_and_never_reports_is_given_up)
{
    assert_run_fails(scripted_session((const char *[]){PREPARED, "{'type': 'alive'}", NULL}),
                     "the server has been overdue with its figures for 25 s");
}

TEST(an_interval_must_have_a_length)
{
    const char *interval = "{'type': 'interval', 'start_ns': 5, 'end_ns': 5}";
    assert_run_fails(scripted_session((const char *[]){PREPARED, interval, "{'type': 'result'}", NULL}),
                     "bad 'end_ns'");
}

TEST(a_result_cannot_make_up_qps)
{
    const char *result = "{'type': 'result', 'qp_shares': [0.5, 0.5]}";
    assert_run_fails(scripted_session((const char *[]){PREPARED, DONE, result, NULL}), "bad 'qp_shares'");
}

TEST(a_server_that_has_hung_up_is_heard_out)
{
    struct lh_session *session = scripted_session((const char *[]){"{'type': 'error', 'cause': 'time is up'}", NULL});
    lh_channel_close(&server);
    assert_run_fails(session, "at the server: time is up");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_that_posts_and_never_reports_is_given_up),
        cmocka_unit_test(an_interval_must_have_a_length),
        cmocka_unit_test(a_result_cannot_make_up_qps),
        cmocka_unit_test(a_server_that_has_hung_up_is_heard_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

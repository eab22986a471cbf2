/* The bytes of a control connection, as both ends read them. */
#include <sys/socket.h>
#include <unistd.h>

#include "core/engine/admission.h"
#include "core/engine/channel.h"
#include "core/engine/responder.h"
#include "support/null_port.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool discard(void *context, json_t *message, struct lh_error *err)
{
    (void)context, (void)err;
    json_decref(message);
    return true;
}

static void read_as_client(const json_t *message, struct lh_admission *admission)
{
    static struct lh_end_result end_result;
    struct lh_error err;
    json_decref(lh_admission_hello(admission, message, &err));
    lh_admission_check_welcome(admission, message, &err);
    lh_opened_read(message, &(struct lh_end_facts){0}, &(struct lh_caps){0}, &err);
    lh_interval_read(message, &(struct lh_interval){0}, &err);
    lh_fail_as_server(&err, message);
    lh_result_read(message, 2, &end_result, &err);
    lh_transfer_free(&end_result.transfer);
}

static void read_as_server(const json_t *message, struct lh_admission *admission, struct lh_responder *responder)
{
    struct lh_error err;
    lh_admission_check_hello(admission, message, &err);
    lh_record_read(lh_address_members, message, &responder->peer, &err);
    lh_responder_hear(responder, message, &err);
    for (int step = 0; step < 4 && lh_responder_has_work(responder); step++)
        lh_responder_step(responder, &(bool){false}, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct lh_responder responder;
    struct lh_error err;
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
        return 0;
    send(fds[1], data, size, MSG_DONTWAIT);
    close(fds[1]);

    struct lh_channel channel = lh_channel_of(fds[0], "the peer");
    channel.most_bytes = size; /* as after admission, without a large allocation for each wrong length */
    struct lh_admission admission = {.key = &(struct lh_key){{1}}};
    responder = (struct lh_responder){.port = lh_null_open(&err),
                                      .caps = {.memory_bytes = 16 << 20, .qps = 4},
                                      .output.send = discard,
                                      .cancel_fd = -1,
                                      .proved = true};
    for (json_t *message; lh_channel_read(&channel, &message, &err) && message; json_decref(message)) {
        read_as_client(message, &admission);
        read_as_server(message, &admission, &responder);
    }
    lh_responder_close(&responder);
    lh_port_close(responder.port);
    lh_channel_close(&channel);
    return 0;
}

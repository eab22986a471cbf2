/* Reaching a HOST, real or simulated: the options and the steps that every measuring command shares. */
#pragma once

#include "core/engine/session.h"
#include "tools/cli/command.h"

struct lh_connection_settings {
    uint32_t port;
    struct lh_egress_wish wish;
    struct lh_marking marking;
    bool by_cm;
    const char *key_file;
    const char *ssh, *ssh_program;
};

/* Fills the struct above: --port, --device, --ib-port, --gid-index, --cm, --tos, --key-file, --ssh and so on. */
extern const struct lh_option lh_connection_options[];

/* Fills a struct lh_run_settings: --ack-timeout, --threads, --hugepages and perftest's harmless flags. */
extern const struct lh_option lh_engine_options[];

struct lh_connection {
    const char *host; /* borrowed from the call */
    uint32_t port;
    struct lh_session *session;
    struct lh_ssh_server *ssh;
    struct lh_run_capture *capture;
};

/*
 * HOST is the call's one operand, which --ssh makes optional: give the command "[HOST]", from 0 to 1 operands.
 * `capture_path` may be NULL. Release with lh_connection_close(), whatever this returns.
 */
enum lh_exit lh_connection_open(struct lh_connection *connection, const struct lh_call *call,
                                const struct lh_connection_settings *settings, const char *capture_path,
                                struct lh_error *err);

void lh_connection_close(struct lh_connection *connection);

/* {host, simulated, rtt_ns, path_mtu, ends}, to merge into a result; see docs/schema/run.json. */
json_t *lh_json_connection(const struct lh_connection *connection);

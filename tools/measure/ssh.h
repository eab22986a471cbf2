/* Starts a server at the far end, for one session. */
#pragma once

#include <sys/types.h>

#include "core/engine/key.h"

/* Starts a program from the PATH, with `fds` as its standard input, output and error. Gives 0, or an errno. */
int lh_spawn(const char *const words[], const int fds[3], bool own_session, pid_t *pid);

struct lh_ssh_server;

/*
 * Returns once `program` listens at `destination` ("[USER@]HOST"). It admits only a client with `*key`, which this
 * makes up, and ends when that client leaves. Release with lh_ssh_server_close(), which accepts NULL.
 */
struct lh_ssh_server *lh_ssh_server_open(const char *destination, const char *program, uint32_t port,
                                         struct lh_key *key, struct lh_error *err);
void lh_ssh_server_close(struct lh_ssh_server *server);

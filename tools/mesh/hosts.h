/* The coordinator's hosts: an agent on each, what it says, and the deadlines by which a host counts as lost. */
#pragma once

#include "tools/mesh/launch.h"
#include "tools/mesh/line.h"

struct lh_hosts;

struct lh_host_listener {
    void (*message)(void *context, size_t host, const json_t *message);
    void (*lost)(void *context, size_t host); /* once for each host; lh_hosts_failure() says why */
    void *context;
};

/* For up to `most` hosts. It borrows `launcher`. Release with lh_hosts_close(), which accepts NULL. */
struct lh_hosts *lh_hosts_open(const struct lh_launcher *launcher, size_t most, int64_t timeout_ns,
                               const struct lh_host_listener *listener, struct lh_error *err);

/* Ends every agent, and waits until ssh and srun are gone. */
void lh_hosts_close(struct lh_hosts *hosts);

/* Starts an agent there, unless there is one, and gives the host's index. It borrows `login`. */
size_t lh_hosts_add(struct lh_hosts *hosts, const char *login);

/* How many have neither answered yet nor been lost. */
size_t lh_hosts_starting(const struct lh_hosts *hosts);

/* NULL unless the host is lost. */
const struct lh_error *lh_hosts_failure(const struct lh_hosts *hosts, size_t host);

/* Takes over `message`. A host that cannot be told is lost at the next lh_hosts_listen(). */
void lh_hosts_tell(struct lh_hosts *hosts, size_t host, json_t *message);

/* Waits for a tenth of a second at most. The listener is called only from here. */
void lh_hosts_listen(struct lh_hosts *hosts);

/* The control connection: JSON objects, each behind its length in four bytes. docs/server.md has the protocol. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/wire/path.h"

enum { LH_MESSAGE_MAX_BYTES = 1 << 20, LH_GREETING_MAX_BYTES = 4096 };

/* All allow for the longest round trip, or for one of 1 s with some loss. */
#define LH_ADMISSION_NS (LH_RTT_MAX_NS + 2 * LH_NS_PER_S) /* to connect, and to be admitted */
#define LH_SILENCE_NS (20 * LH_NS_PER_S)                  /* for an answer, or between two messages during a run */
#define LH_IDLE_NS (60 * LH_NS_PER_S)                     /* between runs */
#define LH_HEARTBEAT_NS LH_NS_PER_S
#define LH_LOOK_NS (10 * LH_NS_PER_MS) /* between two looks at the socket during a run */

struct lh_channel {
    int fd;
    const char *peer;  /* a literal: "the server" */
    size_t most_bytes; /* of a message, either way */
    int64_t heard_ns;  /* when a whole message last came: a trickle of bytes is silence */
    int64_t told_ns;
    bool closed; /* by the peer, between two messages */

    size_t read_bytes; /* of the message that is coming, with its length */
    uint8_t length[4];
    char *body;
};

/* Takes over `fd`, a connected socket. It starts with the limit for greetings. Release with lh_channel_close(). */
struct lh_channel lh_channel_of(int fd, const char *peer);
void lh_channel_close(struct lh_channel *channel);

/* Tries each of the host's addresses. `progress` may be NULL. */
bool lh_channel_connect(struct lh_channel *channel, const char *host, uint32_t port, const struct lh_progress *progress,
                        struct lh_error *err);

/* Takes over `message`. NULL, which a builder gives when memory runs out, is a failure. */
bool lh_channel_send(struct lh_channel *channel, json_t *message, struct lh_error *err);

/* Never waits. `*message` is a new reference, or NULL if none has come whole. After a failure, only close. */
bool lh_channel_read(struct lh_channel *channel, json_t **message, struct lh_error *err);

/* Waits until there is something to read, for no more than 100 ms. */
void lh_channel_wait(const struct lh_channel *channel);

/* During a run: sends a heartbeat if one is due. */
bool lh_channel_beat(struct lh_channel *channel, struct lh_error *err);

/* False if no message has come in the last `patience_ns`. */
bool lh_channel_check_heard(const struct lh_channel *channel, int64_t patience_ns, struct lh_error *err);

/* As TCP has measured it; 0 if it has not. */
int64_t lh_channel_rtt_ns(const struct lh_channel *channel);

/* Fills `err` for a peer that `what` ("has been silent") for so long, and returns false. */
bool lh_fail_late(struct lh_error *err, const struct lh_channel *channel, const char *what, int64_t waited_ns);

static inline bool lh_fail_interrupted(struct lh_error *err)
{
    return lh_fail(err, NULL, "interrupted before anything was measured");
}

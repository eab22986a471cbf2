#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "modes.h"
#include "rig.h"

enum { SLOTS = 8, SLOT_BYTES = 1 << 20, MESSAGES_MAX = 100, STAMP_EVERY_BYTES = 512 };
enum notice { BY_SEND, BY_FLAG, BY_IMMEDIATE };

struct stream {
    enum notice notice;
    uint32_t messages;
    struct end near, far;
    struct connection connection;
    struct ibv_mr *source, *target, *flag;
};

static uint32_t *stamp_in(const struct ibv_mr *mr, uint32_t n, size_t offset)
{
    return (uint32_t *)mr->addr + (n % SLOTS * SLOT_BYTES + offset) / sizeof(uint32_t);
}

/* The slot may be in use again already, so a later stamp is as good. */
static void *receive(void *argument)
{
    const struct stream *stream = argument;
    for (uint32_t n = 0; n < stream->messages; n++) {
        while (stream->notice == BY_FLAG && *(volatile uint32_t *)stream->flag->addr <= n)
            sleep_s(0.002);
        if (stream->notice != BY_FLAG) {
            struct ibv_wc completion = await(&stream->far);
            CHECK(completion.status == IBV_WC_SUCCESS && completion.wr_id == n);
            CHECK(completion.byte_len == (stream->notice == BY_SEND ? sizeof n : SLOT_BYTES));
        }
        for (size_t offset = 0; offset < SLOT_BYTES; offset += STAMP_EVERY_BYTES)
            CHECK(*stamp_in(stream->target, n, offset) > n);
    }
    return NULL;
}

static void send_message(const struct stream *stream, uint32_t n)
{
    for (size_t offset = 0; offset < SLOT_BYTES; offset += STAMP_EVERY_BYTES)
        *stamp_in(stream->source, n, offset) = n + 1;
    bool alone = stream->notice == BY_IMMEDIATE;
    struct ibv_send_wr wr = {
        .wr_id = n,
        .sg_list = &(struct ibv_sge){(uintptr_t)stamp_in(stream->source, n, 0), SLOT_BYTES, stream->source->lkey},
        .num_sge = 1,
        .opcode = alone ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
        .send_flags = alone ? IBV_SEND_SIGNALED : 0,
        .wr.rdma = {(uintptr_t)stamp_in(stream->target, n, 0), stream->target->rkey},
    };
    CHECK(post(&stream->near, stream->connection.near, &wr) == 0);
    uint32_t count = n + 1;
    wr = (struct ibv_send_wr){
        .wr_id = n,
        .sg_list = &(struct ibv_sge){(uintptr_t)&count, sizeof count, 0},
        .num_sge = 1,
        .opcode = stream->notice == BY_SEND ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE,
        .wr.rdma = {(uintptr_t)stream->flag->addr, stream->flag->rkey},
    };
    CHECK(alone || post(&stream->near, stream->connection.near, &wr) == 0);
}

static struct ibv_mr *new_region(const struct end *end, size_t bytes)
{
    void *memory = calloc(1, bytes);
    CHECK(memory);
    return end_register(end, memory, bytes, (uintptr_t)memory);
}

/* The rate is that of the second half. A run at that rate from the start would have ended `late_s` sooner. */
void run_stream(const char *notice, uint32_t messages)
{
    static struct stream stream;
    CHECK(messages >= 2 && messages <= MESSAGES_MAX);
    stream.notice = strcmp(notice, "send") == 0 ? BY_SEND : strcmp(notice, "flag") == 0 ? BY_FLAG : BY_IMMEDIATE;
    stream.messages = messages;
    end_open(&stream.near, "rxa", (struct style){.channel = true});
    end_open(&stream.far, "rxb", (struct style){.channel = true});
    stream.connection = connect_ends(&stream.near, &stream.far, IBV_MTU_1024, (struct timers){18, 7, 7, 1});
    stream.source = new_region(&stream.near, SLOTS * SLOT_BYTES);
    stream.target = new_region(&stream.far, SLOTS * SLOT_BYTES);
    stream.flag = new_region(&stream.far, sizeof(uint32_t));
    for (uint32_t n = 0; n < messages; n++)
        post_receive(&stream.far, stream.connection.far, n,
                     &(struct ibv_sge){(uintptr_t)stream.flag->addr, sizeof(uint32_t), stream.flag->lkey});
    pthread_t receiver;
    CHECK(pthread_create(&receiver, NULL, receive, &stream) == 0);

    double start_s = now_s(), done_s[MESSAGES_MAX];
    for (uint32_t posted = 0, n = 0; n < messages; n++) {
        for (; posted < messages && posted < n + SLOTS; posted++)
            send_message(&stream, posted);
        struct ibv_wc completion = await(&stream.near);
        CHECK(completion.status == IBV_WC_SUCCESS && completion.wr_id == n);
        done_s[n] = now_s() - start_s;
    }
    pthread_join(receiver, NULL);
    uint32_t half = messages / 2;
    double each_s = (done_s[messages - 1] - done_s[half - 1]) / (messages - half);
    uint32_t steady = 0;
    while (done_s[steady + 1] - done_s[steady] > 1.1 * each_s)
        steady++;
    printf("{\"goodput_bps\": %.0f, \"late_s\": %.3f, \"steady_from_s\": %.3f}\n", 8.0 * SLOT_BYTES / each_s,
           done_s[messages - 1] - messages * each_s, done_s[steady]);
}

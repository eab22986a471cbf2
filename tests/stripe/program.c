#include "program.h"

#include <string.h>

#include "core/base/numbers.h"

#define VIRTUAL_BASE UINT64_C(0x7f0000001000)

enum lh_key_kind kind_of_key(uint32_t key)
{
    return key == KEY_WINDOW ? LH_KEY_OTHER : key == KEY_ZERO_BASED ? LH_KEY_REGION : LH_KEY_VIRTUAL;
}

size_t offset_in_memory(uint64_t address, uint32_t key)
{
    return key == KEY_ZERO_BASED ? address : address - VIRTUAL_BASE;
}

static uint64_t address_of(size_t offset, uint32_t key)
{
    return key == KEY_ZERO_BASED ? offset : offset + VIRTUAL_BASE;
}

const uint8_t *source(void)
{
    static uint8_t bytes[2 * MEMORY_BYTES];
    static bool filled;
    for (size_t i = 0; !filled && i < sizeof bytes; i++)
        bytes[i] = (uint8_t)lh_mix64(i + 1);
    filled = true;
    return bytes;
}

void step_apply(const struct step *step, uint32_t from, uint32_t to, struct memory *memory)
{
    const struct lh_stripe_request *request = &step->request;
    uint8_t *remote = memory->remote + offset_in_memory(request->remote_address, request->rkey);
    if (request->kind == LH_REQUEST_BARRIER) {
        uint64_t word;
        memcpy(&word, remote, sizeof word);
        word += from < to ? ATOMIC_ADDEND : 0;
        memcpy(remote, &word, sizeof word);
        return;
    }
    uint32_t start = 0;
    for (size_t i = 0; i < step->sge_count; start += step->sges[i++].bytes) {
        uint32_t low = LH_MAX(start, from), high = LH_MIN(start + step->sges[i].bytes, to);
        size_t local = offset_in_memory(step->sges[i].address, step->sges[i].key) + low - start;
        if (low < high && request->kind == LH_REQUEST_READ)
            memcpy(memory->local + local, remote + low, high - low);
        else if (low < high)
            memcpy(remote + low, source() + local, high - low);
    }
}

/* Each program has its own habits, so that some are long runs of one thing and others are a jumble. Percentages. */
struct habits {
    uint32_t reads, sends, barriers, fences, small, repeats, other_keys, signalled;
};

static bool chance(struct lh_random *random, uint32_t percent)
{
    return below(random, 100) < percent;
}

static uint32_t one_of(struct lh_random *random, uint32_t a, uint32_t b, uint32_t c)
{
    return (uint32_t[]){a, b, c}[below(random, 3)];
}

static void scatter(struct step *step, const struct habits *habits, struct lh_random *random)
{
    uint32_t left = step->request.bytes;
    step->sge_count = chance(random, 60) ? 1 : 1 + below(random, MAX_SGES);
    bool in_a_row = chance(random, 70);
    size_t offset = below(random, MEMORY_BYTES - left);
    for (size_t i = 0; i < step->sge_count; i++) {
        /* Some elements are empty, and some end within the tail. */
        uint32_t near_the_end = left - below(random, LH_MIN(left, 80) + 1);
        uint32_t bytes = i + 1 == step->sge_count ? left : one_of(random, 0, near_the_end, below(random, left + 1));
        uint32_t key = chance(random, habits->other_keys) ? 1 + below(random, KEY_ZERO_BASED) : KEY_VIRTUAL;
        if (!in_a_row)
            offset = below(random, MEMORY_BYTES - bytes);
        step->sges[i] = (struct lh_sge){address_of(offset, key), bytes, key};
        offset += bytes;
        left -= bytes;
    }
}

static void make_step(struct step *step, const struct habits *habits, struct lh_random *random)
{
    struct lh_stripe_request *request = &step->request;
    request->kind = chance(random, habits->barriers) ? LH_REQUEST_BARRIER
                    : chance(random, habits->sends)  ? LH_REQUEST_SEND
                    : chance(random, habits->reads)  ? LH_REQUEST_READ
                                                     : LH_REQUEST_WRITE;
    request->bytes = chance(random, habits->small)
                         ? one_of(random, below(random, 9), below(random, LH_SMALL_BYTES), LH_SMALL_BYTES)
                         : LH_SMALL_BYTES + 1 + one_of(random, 0, below(random, 8 << 10), below(random, 36 << 10));
    request->rkey = chance(random, habits->other_keys) ? 1 + below(random, KEY_WINDOW) : KEY_VIRTUAL;
    if (request->kind == LH_REQUEST_BARRIER)
        request->bytes = 8;
    if (request->kind == LH_REQUEST_SEND)
        request->bytes = below(random, MEMORY_BYTES - WRITABLE_BYTES);
    size_t reach_bytes = request->kind == LH_REQUEST_READ ? MEMORY_BYTES : WRITABLE_BYTES;
    size_t offset = below(random, (uint32_t)(reach_bytes - request->bytes));
    if (request->kind == LH_REQUEST_BARRIER)
        offset -= offset % 8;
    request->remote_address = address_of(request->kind == LH_REQUEST_SEND ? WRITABLE_BYTES : offset, request->rkey);
    request->with_immediate = request->kind == LH_REQUEST_WRITE && chance(random, 25);
    scatter(step, habits, random);
}

/* The same destination, with other data. */
static void repeat_step(struct step *step, const struct step *earlier, const struct habits *habits,
                        struct lh_random *random)
{
    *step = *earlier;
    if (step->request.kind == LH_REQUEST_READ)
        step->request.remote_address =
            address_of(below(random, MEMORY_BYTES - step->request.bytes), step->request.rkey);
    else
        scatter(step, habits, random);
}

void program_make(struct program *program, struct lh_random *random)
{
    struct habits habits = {
        .reads = one_of(random, 0, 30, 95),
        .sends = one_of(random, 0, 5, 30),
        .barriers = one_of(random, 0, 0, 15),
        .fences = one_of(random, 0, 0, 15),
        .small = one_of(random, 0, 20, 60),
        .repeats = one_of(random, 0, 40, 90),
        .other_keys = one_of(random, 0, 10, 60),
        .signalled = one_of(random, 10, 60, 100),
    };
    program->depth = one_of(random, 1 + below(random, 8), 16, 100);
    memcpy(&program->before[0], source(), sizeof program->before[0]);
    uint32_t unsignalled = 0;
    for (uint32_t n = 0; n < REQUESTS; n++) {
        struct step *step = &program->steps[n];
        *step = (struct step){0};
        if (n > 0 && chance(random, habits.repeats))
            repeat_step(step, &program->steps[n - 1 - below(random, LH_MIN(n, 3))], &habits, random);
        else
            make_step(step, &habits, random);
        step->request.id = 1000 + n;
        step->request.fenced = chance(random, habits.fences);
        step->request.signalled =
            chance(random, habits.signalled) || unsignalled + 1 == program->depth || n + 1 == REQUESTS;
        unsignalled = step->request.signalled ? 0 : unsignalled + 1;
        program->before[n + 1] = program->before[n];
        step_apply(step, 0, step->request.bytes, &program->before[n + 1]);
    }
}

void excuse(uint8_t *expected, const uint8_t *actual, uint64_t address, uint32_t key, uint32_t bytes)
{
    size_t offset = offset_in_memory(address, key);
    memcpy(expected + offset, actual + offset, bytes);
}

void program_expect(const struct program *program, uint32_t n, uint32_t posted, const struct memory *actual,
                    struct memory *expected)
{
    *expected = program->before[n + 1];
    for (const struct step *step = &program->steps[n + 1]; step < &program->steps[posted]; step++) {
        if (step->request.kind != LH_REQUEST_READ)
            excuse(expected->remote, actual->remote, step->request.remote_address, step->request.rkey,
                   step->request.bytes);
        for (size_t i = 0; step->request.kind == LH_REQUEST_READ && i < step->sge_count; i++)
            excuse(expected->local, actual->local, step->sges[i].address, step->sges[i].key, step->sges[i].bytes);
    }
}

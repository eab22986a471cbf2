#include "preload/boost/regions.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/random.h"
#include "preload/boost/boost.h"
#include "preload/boost/service.h"

enum { ENDED_KEPT = 256 };

struct region {
    struct lh_table_entry entry;
    const struct ibv_context *context;
    uint32_t key;
    enum lh_key_kind kind;
    bool told;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lh_table by_lkey, by_rkey;
static uint32_t ended[ENDED_KEPT];
static _Atomic uint64_t ended_count;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Our thread may hold the mutex when the program forks. */
__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* Of two regions that this confuses, the earlier is no longer known, which is safe. */
static uint64_t table_key(const struct ibv_context *context, uint32_t key)
{
    return (lh_mix64((uintptr_t)context) ^ key) | UINT64_C(1) << 63;
}

static struct region *find(struct lh_table *table, const struct ibv_context *context, uint32_t key)
{
    struct region *region = lh_table_find(table, table_key(context, key));
    return region && region->context == context && region->key == key ? region : NULL;
}

static void add(struct lh_table *table, const struct ibv_context *context, uint32_t key, enum lh_key_kind kind)
{
    struct region *region = lh_table_add(table, table_key(context, key), sizeof *region);
    if (!region)
        return;
    region->context = context;
    region->key = key;
    region->kind = kind;
    region->told = false;
}

struct ibv_mr *lh_boost_region(struct ibv_mr *mr, bool is_virtual)
{
    if (!mr || !lh_boost_settings())
        return mr;
    int saved_errno = errno;
    enum lh_key_kind kind = is_virtual ? LH_KEY_VIRTUAL : LH_KEY_REGION;
    lock();
    add(&by_lkey, mr->context, mr->lkey, kind);
    add(&by_rkey, mr->context, mr->rkey, kind);
    unlock();
    errno = saved_errno;
    return mr;
}

void lh_boost_region_ends(const struct ibv_mr *mr)
{
    if (!lh_boost_settings())
        return;
    lock();
    struct region *local = find(&by_lkey, mr->context, mr->lkey), *remote = find(&by_rkey, mr->context, mr->rkey);
    bool told = remote && remote->told;
    if (told)
        ended[ended_count++ % ENDED_KEPT] = mr->rkey;
    if (local)
        lh_table_remove(&local->entry);
    if (remote)
        lh_table_remove(&remote->entry);
    unlock();
    if (told)
        lh_service_wake();
}

static enum lh_key_kind kind_of(struct lh_table *table, const struct ibv_context *context, uint32_t key)
{
    lock();
    struct region *region = find(table, context, key);
    enum lh_key_kind kind = region ? region->kind : LH_KEY_OTHER;
    if (region)
        region->told = true;
    unlock();
    return kind;
}

enum lh_key_kind lh_regions_local(const struct ibv_context *context, uint32_t lkey)
{
    return kind_of(&by_lkey, context, lkey);
}

enum lh_key_kind lh_regions_tell(const struct ibv_context *context, uint32_t rkey)
{
    return kind_of(&by_rkey, context, rkey);
}

uint64_t lh_regions_ended_count(void)
{
    return ended_count;
}

bool lh_regions_ended(uint64_t number, uint32_t *rkey)
{
    lock();
    bool kept = ended_count - number <= ENDED_KEPT;
    *rkey = ended[number % ENDED_KEPT];
    unlock();
    return kept;
}

/* ---- The peer's ---- */

enum { EMPTY, UNASKED, ASKED };

/* The key's slot, or the empty one that it would take. */
static struct lh_peer_key *slot_of(const struct lh_peer_keys *keys, uint32_t rkey)
{
    size_t index = lh_mix64(rkey) % LH_PEER_KEYS;
    while (keys->slots[index].state != EMPTY && keys->slots[index].rkey != rkey)
        index = (index + 1) % LH_PEER_KEYS;
    return &keys->slots[index];
}

bool lh_peer_keys_are_full(const struct lh_peer_keys *keys)
{
    return keys->used >= LH_PEER_KEYS * 3 / 4;
}

enum lh_key_kind lh_peer_keys_kind(struct lh_peer_keys *keys, uint32_t rkey)
{
    if (!keys->slots && !(keys->slots = calloc(LH_PEER_KEYS, sizeof *keys->slots)))
        return LH_KEY_OTHER;
    struct lh_peer_key *slot = slot_of(keys, rkey);
    if (slot->state == EMPTY) {
        if (lh_peer_keys_are_full(keys))
            return LH_KEY_OTHER;
        keys->used++;
        *slot = (struct lh_peer_key){.rkey = rkey, .state = UNASKED, .kind = LH_KEY_PENDING};
    }
    if (slot->state == UNASKED && keys->question_count < LH_QUESTIONS_MAX) {
        keys->questions[keys->question_count++] = rkey;
        slot->state = ASKED;
    }
    return slot->kind;
}

void lh_peer_keys_answer(struct lh_peer_keys *keys, uint32_t rkey, enum lh_key_kind kind)
{
    struct lh_peer_key *slot = keys->slots ? slot_of(keys, rkey) : NULL;
    if (slot && slot->state == ASKED)
        slot->kind = (uint8_t)kind;
}

void lh_peer_keys_forget(struct lh_peer_keys *keys, uint32_t rkey)
{
    struct lh_peer_key *slot = keys->slots ? slot_of(keys, rkey) : NULL;
    if (slot && slot->state == ASKED)
        *slot = (struct lh_peer_key){.rkey = rkey, .state = UNASKED, .kind = LH_KEY_PENDING};
}

void lh_peer_keys_clear(struct lh_peer_keys *keys)
{
    free(keys->slots);
    *keys = (struct lh_peer_keys){0};
}

/*
 * A hash table that is read without a lock while one thread at a time changes it. An entry is never freed and never
 * leaves its bucket, so a reader is never lost; one that was removed is used again for the next key of that bucket.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { LH_TABLE_BITS = 12 };

/* The first member of whatever the table holds. */
struct lh_table_entry {
    _Atomic uint64_t key;
    struct lh_table_entry *next;
};

/* Zero it to start. The keys 0 and 1 are taken. */
struct lh_table {
    struct lh_table_entry *_Atomic buckets[1 << LH_TABLE_BITS];
};

/* Fibonacci hashing: the multiplier is 2^64 over the golden ratio. */
static inline size_t lh_table_bucket(uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LH_TABLE_BITS));
}

/* NULL if there is none. */
static inline void *lh_table_find(struct lh_table *table, uint64_t key)
{
    struct lh_table_entry *entry = atomic_load_explicit(&table->buckets[lh_table_bucket(key)], memory_order_acquire);
    while (entry && atomic_load_explicit(&entry->key, memory_order_acquire) != key)
        entry = entry->next;
    return entry;
}

/* The entry that has this key, or a spare one as it was left, or a new one of zeros. NULL if memory ran out. */
void *lh_table_add(struct lh_table *table, uint64_t key, size_t entry_bytes);

/* Hides an entry but keeps it from being used again, until it is restored or removed. Gives its key. */
uint64_t lh_table_hide(struct lh_table_entry *entry);
void lh_table_restore(struct lh_table_entry *entry, uint64_t key);
void lh_table_remove(struct lh_table_entry *entry);

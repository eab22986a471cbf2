#include "preload/intercept/table.h"

#include <stdlib.h>

enum { SPARE, HIDDEN };

void *lh_table_add(struct lh_table *table, uint64_t key, size_t entry_bytes)
{
    struct lh_table_entry *entry = lh_table_find(table, key);
    if (entry)
        return entry;
    struct lh_table_entry *_Atomic *bucket = &table->buckets[lh_table_bucket(key)];
    for (entry = *bucket; entry; entry = entry->next) {
        if (entry->key == SPARE) {
            entry->key = key;
            return entry;
        }
    }
    entry = calloc(1, entry_bytes);
    if (!entry)
        return NULL;
    entry->key = key;
    entry->next = *bucket;
    *bucket = entry;
    return entry;
}

uint64_t lh_table_hide(struct lh_table_entry *entry)
{
    return atomic_exchange(&entry->key, HIDDEN);
}

void lh_table_restore(struct lh_table_entry *entry, uint64_t key)
{
    entry->key = key;
}

void lh_table_remove(struct lh_table_entry *entry)
{
    entry->key = SPARE;
}

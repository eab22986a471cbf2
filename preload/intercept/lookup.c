#include "preload/intercept/lookup.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VERSION_HIDDEN = 0x8000 };

/* What an object's dynamic section has under `tag`. On most machines the loader has made the address absolute. */
static const void *section(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address = entry->d_un.d_ptr;
        if (entry->d_tag == tag) // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return (const void *)(address < object->l_addr ? object->l_addr + address : address);
    }
    return NULL;
}

/* Not strcmp(), for which a sanitizer stands in, and which it looks up with dlsym(). */
static bool same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static lh_function *symbol_if_named(const struct link_map *object, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbols = section(object, DT_SYMTAB);
    const char *names = section(object, DT_STRTAB);
    const ElfW(Versym) *versions = section(object, DT_VERSYM);
    if (!symbols || !names || symbols[index].st_shndx == SHN_UNDEF ||
        (versions && (versions[index] & VERSION_HIDDEN)) || !same_name(names + symbols[index].st_name, name))
        return NULL;
    return (lh_function *)(object->l_addr + symbols[index].st_value); // NOLINT(performance-no-int-to-ptr)
}

/* DT_GNU_HASH is four words, a Bloom filter, the buckets, and a hash for each symbol whose low bit ends a chain. */
static lh_function *find_by_gnu_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = table[0], first_symbol = table[1];
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (bool last = index == 0; !last; index++) {
        uint32_t chained = buckets[bucket_count + index - first_symbol];
        lh_function *function = (chained | 1) == (hash | 1) ? symbol_if_named(object, index, name) : NULL;
        if (function)
            return function;
        last = chained & 1;
    }
    return NULL;
}

static lh_function *find_in(const struct link_map *object, const char *name)
{
    const uint32_t *table = section(object, DT_GNU_HASH);
    if (table)
        return find_by_gnu_hash(object, table, name);
    /* The second word of the older DT_HASH is the number of symbols. */
    table = section(object, DT_HASH);
    lh_function *function = NULL;
    for (uint32_t index = 0; table && index < table[1] && !function; index++)
        function = symbol_if_named(object, index, name);
    return function;
}

/* The C library comes before every object that dlclose() could take away, so the list needs no lock up to there. */
lh_function *lh_lookup_in_libc(const char *name)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && object->l_ld != _DYNAMIC)
        object = object->l_next;
    lh_function *function = NULL;
    while (object && !function && (object = object->l_next))
        function = find_in(object, name);
    return function;
}

struct search {
    const char *name;
    lh_function *function;
};

static int search_once(struct dl_phdr_info *info, size_t info_bytes, void *argument)
{
    (void)info;
    (void)info_bytes;
    struct search *search = argument;
    search->function = lh_lookup_in_libc(search->name);
    return 1;
}

/* dl_iterate_phdr() holds the loader's lock on the list while it calls back. */
lh_function *lh_lookup(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_once, &search);
    return search.function;
}

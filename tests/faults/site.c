#include "site.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/random.h"

/* The bounds of the program's own code, from the linker. */
extern const char code_start[] __asm__("__executable_start");
extern const char code_end[] __asm__("etext");

/* A site is the call and, for an allocation, its three callers, after the frames of this file and of the wrapper. */
enum { OWN_FRAMES = 2, SITE_FRAMES = 4, SITES_MAX = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *journal;
static size_t known_count;
static uint64_t known[SITES_MAX];

__attribute__((constructor)) static void read_journal(void)
{
    const char *path = getenv("LH_FAILED_SITES");
    journal = path ? fopen(path, "a+e") : NULL;
    char line[128];
    while (journal && known_count < SITES_MAX && fgets(line, sizeof line, journal))
        known[known_count++] = strtoull(line, NULL, 16);
}

static bool is_known(uint64_t site)
{
    for (size_t i = 0; i < known_count; i++)
        if (known[i] == site)
            return true;
    return false;
}

bool site_fails(const char *call)
{
    bool verb = strncmp(call, "ibv_", 4) == 0 || strncmp(call, "rdma_", 5) == 0;
    if (!verb && getenv("LH_ONLY_VERBS"))
        return false;

    void *frames[16];
    int count = journal ? backtrace(frames, 16) : 0;
    uint64_t site = 0;
    for (int i = 0, own = 0; i < count && own < OWN_FRAMES + (verb ? 1 : SITE_FRAMES); i++) {
        const char *address = frames[i];
        if (address >= code_start && address < code_end) {
            site = lh_mix64(site + (uint64_t)(address - code_start));
            own++;
        }
    }

    pthread_mutex_lock(&lock);
    bool fails = journal && !is_known(site);
    if (fails) {
        fprintf(journal, "%jx %s\n", (uintmax_t)site, call);
        fclose(journal);
        journal = NULL;
        errno = ENOMEM;
    }
    pthread_mutex_unlock(&lock);
    return fails;
}

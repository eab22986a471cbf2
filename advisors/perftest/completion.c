#include "advisors/perftest/completion.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"
#include "core/wire/status.h"

/* Verbs defines no status above this. */
enum { STATUS_MAX = 23 };

/* Reads "12", "transport retry counter exceeded (12)" or "IBV_WC_RETRY_EXC_ERR(12)". `text` may be NULL. */
static double number_of(const char *text)
{
    if (!text || lh_known(lh_words_count(text)))
        return lh_words_count(text);
    text += strspn(text, " =-_/abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return *text == '(' ? lh_words_count(text + 1) : LH_UNKNOWN;
}

/* Other programs say "failed status" too, but not with these words. */
static double perftest_status(const char *line)
{
    double status = lh_words_find(line, "wrid") ? number_of(lh_words_find(line, "failedstatus")) : LH_UNKNOWN;
    if (!lh_known(status))
        status = lh_words_count(lh_words_find(line, "cqerrorstatus"));
    return lh_known(status) ? status : lh_words_count(lh_words_find(line, "badwcstatus"));
}

/* A wrapped line may hold only the start or only the end. */
static double nccl_status(const char *line)
{
    if (!lh_words_find(line, "gotcompletion") && !(lh_words_find(line, "opcode") && lh_words_find(line, "vendorerr")))
        return LH_UNKNOWN;
    double status = lh_words_count(lh_words_find(line, "error"));
    return lh_known(status) ? status : number_of(lh_words_find(line, "status"));
}

/* UCX's own mlx5 transports print the syndrome of the CQE, which libmlx5 would have turned into a status. */
static double ucx_status(const char *line)
{
    static const uint8_t statuses[] = {
        [0x01] = 1, [0x02] = 2,  [0x04] = 4,  [0x05] = 5,  [0x06] = 6,  [0x10] = 7, [0x11] = 8,
        [0x12] = 9, [0x13] = 10, [0x14] = 11, [0x15] = 12, [0x16] = 13, [0x22] = 16};
    const char *at = strstr(line, "(synd ");
    uint32_t syndrome = at ? lh_to_u32(lh_words_count(at + strlen("(synd "))) : 0;
    return syndrome < LH_COUNT_OF(statuses) ? lh_unless_zero(statuses[syndrome]) : LH_UNKNOWN;
}

/* The kernel's drivers, MPI and UCX over verbs give the name of the constant, or the words of ibv_wc_status_str(). */
static double named_status(const char *line)
{
    static const struct {
        const char *phrase;
        uint32_t status;
    } phrases[] = {{"transportretrycounterexceeded", 12},
                   {"rnrretrycounterexceeded", 13},
                   {"localprotectionerror", 4},
                   {"remoteinvalidrequesterror", 9},
                   {"workrequestflushederror", 5}};
    for (size_t i = 0; i < LH_COUNT_OF(phrases); i++)
        if (lh_words_find(line, phrases[i].phrase))
            return phrases[i].status;
    for (uint32_t status = 1; status <= STATUS_MAX && strstr(line, "IBV_WC_"); status++)
        if (strstr(line, lh_status_of(status)->name))
            return status;
    const char *at = lh_words_find(line, "cqe") ? lh_words_find(line, "failedwithstatus") : NULL;
    return at                            ? number_of(at)
           : lh_words_find(line, "wrid") ? lh_words_count(lh_words_find(line, "statusnumber"))
                                         : LH_UNKNOWN;
}

static const struct {
    double (*read)(const char *line);
    enum lh_program program;
} forms[] = {{perftest_status}, {nccl_status, LH_PROGRAM_NCCL}, {ucx_status, LH_PROGRAM_UCX}, {named_status}};

static double vendor_error(const char *line)
{
    static const char *const labels[] = {"syndrom", "vendorerror", "vendorerr", "vend"};
    double value = LH_UNKNOWN;
    for (size_t i = 0; i < LH_COUNT_OF(labels) && !lh_known(value); i++)
        value = lh_words_count(lh_words_find(line, labels[i]));
    return value;
}

/* NCCL writes a GID as an IPv6 address. `ipv4` may be NULL. */
static enum lh_gid_kind read_gid(const char *text, char ipv4[INET_ADDRSTRLEN])
{
    if (!text)
        return LH_GID_UNSAID;
    text += strspn(text, "s ");
    char word[INET6_ADDRSTRLEN];
    snprintf(word, sizeof word, "%.*s", (int)LH_MIN(strspn(text, "0123456789abcdef:."), sizeof word), text);
    struct in6_addr gid;
    if (inet_pton(AF_INET6, word, &gid) != 1)
        return LH_GID_UNSAID;
    if (!IN6_IS_ADDR_V4MAPPED(&gid))
        return IN6_IS_ADDR_LINKLOCAL(&gid) ? LH_GID_LINK_LOCAL : LH_GID_IPV6;
    if (ipv4)
        inet_ntop(AF_INET, &gid.s6_addr[12], ipv4, INET_ADDRSTRLEN);
    return LH_GID_IPV4;
}

bool lh_completion_read(const char *line, struct lh_perftest_errors *errors)
{
    double status = LH_UNKNOWN;
    size_t form = 0;
    while (form < LH_COUNT_OF(forms) && !lh_known(status = forms[form].read(line)))
        form++;
    if (lh_known(status) && (!lh_known(errors->status) || errors->status == LH_STATUS_FLUSHED)) {
        errors->status = status;
        errors->program = forms[form].program;
        errors->vendor_error = vendor_error(line);
        errors->posted = errors->completed = LH_UNKNOWN;
        errors->local_gid = read_gid(lh_words_find(line, "localgid"), NULL);
        errors->remote_gid = read_gid(lh_words_find(line, "remotegid"), errors->remote_address);
    }
    if (lh_known(errors->status) && !lh_known(errors->completed)) {
        errors->posted = lh_words_count(lh_words_find(line, "scnt"));
        errors->completed = lh_words_count(lh_words_find(line, "ccnt"));
    }
    return lh_known(status);
}

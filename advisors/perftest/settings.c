#include "advisors/perftest/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/timers.h"

static const struct {
    const char *title, *program;
} op_words[] = {
    [LH_OP_WRITE] = {"rdmawrite", "ibwrite"},
    [LH_OP_READ] = {"rdmaread", "ibread"},
    [LH_OP_SEND] = {"send", "ibsend"},
    [LH_OP_ATOMIC] = {"atomic", "ibatomic"},
};

/* Reads the words between the operation and "Test", whose capital tells a title from a sentence about a test. */
static bool read_title_words(const char *text, struct lh_perftest_title *title)
{
    static const struct {
        const char *phrase;
        enum lh_perftest_kind kind;
        bool both_ways;
    } words[] = {
        {"bw", LH_PERFTEST_BANDWIDTH},
        {"latency", LH_PERFTEST_LATENCY},
        {"bidirectional", .both_ways = true},
        {"imm"},
        {"withimm"},
        {"postlist"},
        {"multicast"},
        {"fetchandadd"},
        {"cmpandswap"},
    };
    for (size_t i = 0; i < LH_COUNT_OF(words);) {
        const char *rest = lh_words_match(text, words[i].phrase);
        if (rest && words[i].kind)
            title->kind = words[i].kind;
        title->both_ways |= rest && words[i].both_ways;
        text = rest ? rest : text;
        i = rest ? 0 : i + 1;
    }
    return title->kind && strncmp(text + strspn(text, " _"), "Test", 4) == 0;
}

bool lh_settings_read_title(const char *line, struct lh_perftest_title *title)
{
    for (size_t op = 0; op < LH_COUNT_OF(op_words); op++) {
        for (const char *at = line; (at = lh_words_find(at, op_words[op].title));) {
            *title = (struct lh_perftest_title){.op = (enum lh_op)op};
            if (read_title_words(at, title))
                return true;
        }
    }
    return false;
}

enum value_type { COUNT, MTU, SIZE, WORD, ON, FLAG, GBITS, OUTPUT };

struct setting {
    const char *name;
    enum value_type type;
    size_t offset;
    uint32_t max; /* of a count; or the room for a word */
    char letter;
};

#define AT(member) offsetof(struct lh_perftest_run, member)
#define WORD_IN(member) WORD, AT(member), sizeof((struct lh_perftest_run){0}.member)

/* The names that end in a colon need one; the others are the sentences of releases before 2010. */
static const struct setting printed[] = {
    {"numberofqps:", COUNT, AT(workload.qps), LH_QPS_MAX},
    {"numberofqpsrunning", COUNT, AT(workload.qps), LH_QPS_MAX},
    {"txdepth:", COUNT, AT(workload.depth), LH_DEPTH_MAX},
    {"eachqpwillpostupto", COUNT, AT(workload.depth), LH_DEPTH_MAX},
    {"outstandreads:", COUNT, AT(workload.read_depth), UINT8_MAX},
    {"outstandreads:", FLAG, AT(one_sided_reply)},
    {"maxinlinedata:", COUNT, AT(inline_bytes), UINT16_MAX},
    {"maxinlinedata:", FLAG, AT(ping_pong)},
    {"inlinedataisusedupto", COUNT, AT(inline_bytes), UINT16_MAX},
    {"mtu:", MTU, AT(mtu)},
    {"device:", WORD_IN(device)},
    {"gidindex:", COUNT, AT(gid_index), UINT8_MAX},
    {"gidindex:", FLAG, AT(has_gid_index)},
    {"connectiontype:", WORD_IN(connection)},
    {"linktype:", WORD_IN(link)},
    {"transporttype:", WORD_IN(transport)},
    {"rdmacmqps:", ON, AT(by_cm)},
    {"dualport:", ON, AT(dual_port)},
};

static const struct setting options[] = {
    {"qp", COUNT, AT(workload.qps), LH_QPS_MAX, 'q'},
    {"tx-depth", COUNT, AT(workload.depth), LH_DEPTH_MAX, 't'},
    {"outs", COUNT, AT(workload.read_depth), UINT8_MAX, 'o'},
    {"qp-timeout", COUNT, AT(ack_timeout), LH_ACK_TIMEOUT_MAX, 'u'},
    {"inline_size", COUNT, AT(inline_bytes), UINT16_MAX, 'I'},
    {"mtu", MTU, AT(mtu), .letter = 'm'},
    {"ib-port", COUNT, AT(ib_port), UINT8_MAX, 'i'},
    {"iters", COUNT, AT(iterations), UINT32_MAX, 'n'},
    {"size", SIZE, .letter = 's'},
    {"connection", WORD_IN(connection), 'c'},
    {"duration", FLAG, AT(timed), .letter = 'D'},
    {"run_infinitely", FLAG, AT(timed)},
    {"bidirectional", FLAG, AT(both_ways), .letter = 'b'},
    {"rdma_cm", FLAG, AT(by_cm), .letter = 'R'},
    {"report-cycles", FLAG, AT(cycles), .letter = 'C'},
    {"rate_limit", FLAG, AT(paced)},
    {"all", FLAG, AT(all_sizes), .letter = 'a'},
    {"cq-mod", FLAG, AT(posts_in_batches), .letter = 'Q'},
    {"post_list", FLAG, AT(posts_in_batches), .letter = 'l'},
    {"report_gbit", GBITS},
    {"output", OUTPUT},
};

static const char valueless[] = "abeCFHNORUz";

static void copy_word(char *to, size_t room, const char *value)
{
    size_t length = 0;
    while (length < room && (isalnum((unsigned char)value[length]) || value[length] == '_' || value[length] == '-'))
        length++;
    snprintf(to, room, "%.*s", length < room ? (int)length : 0, value);
}

/* A value that perftest could not have had leaves the setting as it was. */
static void take(const struct setting *setting, const char *value, struct lh_perftest_run *run)
{
    void *member = (char *)run + setting->offset;
    value += strspn(value, " =");
    uint32_t count = lh_to_u32(lh_words_count(value));
    char word[32];
    double size_bytes = 0;
    switch (setting->type) {
    case COUNT:
        if (isdigit((unsigned char)*value) && count <= setting->max)
            *(uint32_t *)member = count;
        break;
    case MTU:
        if (count >= LH_MTU_MIN && count <= LH_MTU_MAX && lh_is_power_of_two(count))
            *(uint32_t *)member = count;
        break;
    case SIZE:
        copy_word(word, sizeof word, value);
        if (lh_unit_parse_within(word, LH_UNIT_BYTES, 1, LH_SIZE_MAX_BYTES, &size_bytes, &(struct lh_error){0}))
            run->workload.size_bytes = (uint64_t)size_bytes;
        break;
    case WORD:
        copy_word(member, setting->max, value);
        break;
    case ON:
    case FLAG:
        *(bool *)member = setting->type == FLAG || lh_words_match(value, "on");
        break;
    case GBITS:
        run->unit_bps = LH_PERFTEST_GBIT_BPS;
        break;
    case OUTPUT:
        run->bare_bandwidth = lh_words_match(value, "bandwidth");
        run->bare_latency = lh_words_match(value, "latency");
        break;
    }
}

bool lh_settings_read_pairs(const char *line, struct lh_perftest_run *run)
{
    bool found = false;
    for (size_t i = 0; i < LH_COUNT_OF(printed); i++) {
        const char *value = lh_words_find(line, printed[i].name);
        if (value)
            take(&printed[i], value, run);
        found |= value != NULL;
    }
    return found;
}

static const struct setting *find_option(const char *word, bool by_letter)
{
    for (const struct setting *option = options; option < options + LH_COUNT_OF(options); option++) {
        size_t length = strlen(option->name);
        if (by_letter ? *word == option->letter : strncmp(word, option->name, length) == 0 && word[length] != '-')
            return option;
    }
    return NULL;
}

static void take_option(const struct setting *option, const char *value, struct lh_perftest_run *run)
{
    take(option, value, run);
    run->mtu_option |= option->type == MTU;
    run->options_in_doubt |= option->type == COUNT && !lh_known(lh_words_count(value));
}

/* Whether a word may stand for options: "..." or a shell variable that is no option's value and not the host. */
static bool hides_options(const char *text, const char *end)
{
    const char *dots = strstr(text, "...");
    if (dots && dots < end)
        return true;
    for (const char *at = strchr(text, '$'); at && at < end; at = strchr(at + 1, '$')) {
        const char *before = at;
        while (before > text && before[-1] == ' ')
            before--;
        bool is_value = before > text &&
                        (before[-1] == '=' ||
                         (before - text >= 3 && strncmp(before - 3, " -", 2) == 0 && !strchr(valueless, before[-1])));
        const char *after = at + strcspn(at, " ");
        if (!is_value && after + strspn(after, " ") < end)
            return true;
    }
    return false;
}

/* `word` follows one dash. Letters that take no value may stand together, as in -Fb. */
static void read_option(const char *word, struct lh_perftest_run *run)
{
    if (*word == '-') {
        const struct setting *option = find_option(word + 1, false);
        if (option)
            take_option(option, word + 1 + strlen(option->name), run);
        return;
    }
    for (; isalpha((unsigned char)*word); word++) {
        const struct setting *option = find_option(word, true);
        if (option)
            take_option(option, word + 1, run);
        if (!strchr(valueless, *word))
            return;
    }
}

static void read_options(const char *text, struct lh_perftest_run *run)
{
    /* After a comma or an ampersand come other commands, or prose. */
    const char *end = text + strcspn(text, ",&");
    for (const char *dash = strchr(text, '-'); dash && dash < end; dash = strchr(dash + 1, '-')) {
        if (dash > text && dash[-1] != ' ')
            continue;
        run->has_options = true;
        read_option(dash + 1, run);
    }
    run->options_in_doubt |= hides_options(text, end) || (*end == ',' && strstr(end, " -"));
    if (run->bare_bandwidth && run->unit_bps == 0)
        run->unit_bps = LH_PERFTEST_MIB_BPS;
}

bool lh_settings_read_more_options(const char *line, struct lh_perftest_run *run)
{
    line += strspn(line, " ");
    size_t dashes = strspn(line, "-");
    if (dashes < 1 || dashes > 2 || !isalpha((unsigned char)line[dashes]))
        return false;
    read_options(line, run);
    return true;
}

/* A command with no options at all, as opposed to a sentence that names the program. */
static bool names_only_a_host(const char *text)
{
    text += strspn(text, " ");
    size_t length = strcspn(text, " ");
    return strcspn(text, "0123456789") < length && text[length + strspn(text + length, " ")] == '\0';
}

bool lh_settings_read_command(const char *line, struct lh_perftest_run *run)
{
    size_t programs = 0;
    for (size_t op = 0; op < LH_COUNT_OF(op_words); op++) {
        const char *at = lh_words_find(line, op_words[op].program);
        bool bandwidth = at && strncmp(at, "_bw", 3) == 0;
        if (!bandwidth && !(at && strncmp(at, "_lat", 4) == 0))
            continue;
        *run = (struct lh_perftest_run){
            .kind = bandwidth ? LH_PERFTEST_BANDWIDTH : LH_PERFTEST_LATENCY, .op_known = true, .workload.op = op};
        read_options(at, run);
        run->has_options |= names_only_a_host(at + strcspn(at, " "));
        programs++;
    }
    if (programs > 1)
        *run = (struct lh_perftest_run){0};
    return programs > 0;
}

/* perftest prints a GID as 16 decimal bytes, or with --ipv6 in hex, which says too little to go by. */
static void read_gid(const char *text, bool remote, struct lh_perftest_run *run)
{
    uint8_t gid[16];
    for (size_t i = 0; i < sizeof gid; i++) {
        char *end = NULL;
        unsigned long byte = strtoul(text, &end, 10);
        if (end == text || byte > UINT8_MAX || (i + 1 < sizeof gid && *end != ':'))
            return;
        gid[i] = (uint8_t)byte;
        text = end + (*end == ':');
    }
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};
    enum lh_gid_kind kind = memcmp(gid, ipv4_prefix, sizeof ipv4_prefix) == 0 ? LH_GID_IPV4
                            : gid[0] == 0xfe && gid[1] == 0x80                ? LH_GID_LINK_LOCAL
                                                                              : LH_GID_IPV6;
    *(remote ? &run->remote_gid : &run->local_gid) = kind;
    if (remote && kind == LH_GID_IPV4)
        snprintf(run->remote_address, sizeof run->remote_address, "%u.%u.%u.%u", gid[12], gid[13], gid[14], gid[15]);
}

void lh_settings_read_address(const char *line, bool *remote, struct lh_perftest_run *run)
{
    bool local = lh_words_find(line, "localaddress:lid");
    if (local || lh_words_find(line, "remoteaddress:lid")) {
        *remote = !local;
        run->one_sided_reply |= strstr(line, " OUT 0x") != NULL;
    }
    const char *gid = lh_words_find(line, "gid:");
    if (gid)
        read_gid(gid, *remote, run);
}

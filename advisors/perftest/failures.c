#include "advisors/perftest/failures.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"
#include "core/wire/status.h"

struct failure {
    const char *phrases[4]; /* as lh_words_match() takes them */
    const char *summary, *detail, *remedy, *line;
    bool follows; /* other errors bring this one in their train */
};

static const struct failure failures[] = {
    {{"portnumber*stateis"},
     "The port is not active.",
     "Down means no link; Init, on InfiniBand, means no subnet manager. Without -d, perftest takes the first device.",
     "Find an active port, and name it with -d and -i.",
     "longhaul doctor"},
    {{"didnotdetectdevices", "unabletofindtheinfiniband", "noibdevicesfound"},
     "perftest did not find the RDMA device.",
     "The name after -d is wrong, the driver or its verbs provider is missing, or a container lacks /dev/infiniband.",
     "List the devices that this host has.",
     "longhaul doctor"},
    {{"couldntallocatemr", "failedtocreatemr", "couldntregistermr"},
     "perftest could not register its buffer.",
     "Usually the limit on locked memory is too low. GPU memory also needs a peer-memory module or dma-buf.",
     "Check the limit on locked memory, and raise it.",
     "ulimit -l"},
    {{"unabletocreateqp", "failedtocreateqp", "couldntcreateqp", "couldntcreatecq"},
     "The device refused to create a QP or a CQ.",
     "The depth, the inline size or the connection type is more than it offers, or locked memory ran out.",
     "Run again with -I 0 and a lower -t, and compare with the device's limits.",
     "ibv_devinfo -v"},
    {{"failedtomodifyqp*tortr", "foundincompatibilityissuewithgid"},
     "A QP could not be pointed at its peer.",
     "On RoCE, the GIDs differ in version or IP family, or the next hop's MAC address did not resolve.",
     "Give each end the RoCE v2 GID that routes to the other, with -x, or let -R choose it.",
     "longhaul doctor"},
    {{"rdmacmeventrejected", "unexpectedcmeventblblka8"},
     "The server rejected the rdma_cm connection.",
     "Usually nothing listens there through rdma_cm.",
     "Start the server first, with -R and the same -p."},
    {{"timesaddrerror", "rdmacmeventaddrerror", "rdmacmeventrouteerror", "rdmaresolveaddrfailed"},
     "rdma_cm found no RDMA route to the server.",
     "With -R, the address must belong to the server's RDMA port and be reached through one of this host's.",
     "Name the server by the address of its RDMA interface.",
     "longhaul doctor"},
    {{"rdmacmeventunreachable", "unexpectedcmeventblblka7"},
     "The rdma_cm request was never answered.",
     "On RoCE, something between the hosts drops UDP port 4791.",
     "Check the firewalls and the routes in both directions."},
    {{"couldntconnectto"},
     "The client could not open its TCP connection to the server.",
     "No RDMA was tried. The server was not running, has ended (it serves one run), or its port is filtered.",
     "Start the server first, and let TCP port 18515, or that of -p, through."},
    {{"couldntlistentoport", "failedtobindsocket", "rdmabindaddrfailed"},
     "The server could not listen on its port.",
     "Usually an earlier server still holds it.",
     "End that server, or give both ends another port with -p."},
    {{"didnotgetmessagefor"},
     "The receiver waited in vain for a message.",
     "The sender has failed, or its packets are dropped on the way.",
     "Read the other end's output."},
    {{"cantproduceareport", "couldntacquirecpufrequency"},
     "perftest could not tell the CPU's frequency, by which it keeps time.",
     "The frequency changed during the run.",
     "Run again with -F."},
    {{"resultisbelowbwlimit", "isbelowmsgratelimit"},
     "The result is below the limit that the command line set.",
     "The run itself finished.",
     "Find what limits it by giving --rtt and --rate."},
    {{"completionwitherrorat", "completionwtherrorat", "failedtocompleterun"},
     "A request failed, but the text lacks its status.",
     "perftest prints it on the next line, which starts with \"Failed status\".",
     "Paste the lines around the error too, from both ends.",
     .follows = true},
    {{"couldntpostsend", "couldntpostrecv"},
     "The device refused a request.",
     "The queue was full, the QP had failed, or the message or its inline data is too large for it.",
     "Run again with -I 0 and a smaller -s.",
     .follows = true},
    {{"couldntreadremoteaddress", "failedtoexchangedatabetween", "unabletoreadtosocket", "unabletoreadfromsocket"},
     "The other end closed the control connection.",
     "It failed, was stopped, or ran with other options or another release. The cause is in its output, not here.",
     "Read the other end's output, and give both ends the same release and options.",
     .follows = true},
    {{"unabletoinitthesocket", "unabletoconnectthehca", "couldntcreateibresources", "couldntgetcontextforthedevice"},
     "perftest could not set up the run.",
     "The message before this one names the cause.",
     "Paste all of its output, and check the host.",
     "longhaul doctor",
     .follows = true},
};
static_assert(LH_COUNT_OF(failures) <= 64, "each needs a bit of lh_perftest_errors.messages");

struct lh_perftest_errors lh_failures_none(void)
{
    return (struct lh_perftest_errors){
        .status = LH_UNKNOWN, .vendor_error = LH_UNKNOWN, .posted = LH_UNKNOWN, .completed = LH_UNKNOWN};
}

static bool read_status(const char *line, struct lh_perftest_errors *errors)
{
    /* Other programs say "failed status" too, but not with these words. */
    double status = strstr(line, "wr_id") ? lh_words_count(lh_words_find(line, "failedstatus")) : LH_UNKNOWN;
    if (!lh_known(status))
        status = lh_words_count(lh_words_find(line, "cqerrorstatus"));
    if (lh_known(status) && (!lh_known(errors->status) || errors->status == LH_STATUS_FLUSHED)) {
        errors->status = status;
        errors->vendor_error = lh_words_count(lh_words_find(line, "syndrom"));
        errors->posted = errors->completed = LH_UNKNOWN;
    }
    if (lh_known(errors->status) && !lh_known(errors->completed)) {
        errors->posted = lh_words_count(lh_words_find(line, "scnt"));
        errors->completed = lh_words_count(lh_words_find(line, "ccnt"));
    }
    return lh_known(status);
}

bool lh_failures_read(const char *line, struct lh_perftest_errors *errors)
{
    bool found = read_status(line, errors);
    for (size_t i = 0; i < LH_COUNT_OF(failures); i++) {
        for (size_t p = 0; p < LH_COUNT_OF(failures[i].phrases) && failures[i].phrases[p]; p++) {
            const char *rest = lh_words_find(line, failures[i].phrases[p]);
            /* Any program may say this; perftest follows it with HOST:PORT. */
            if (rest && strcmp(failures[i].phrases[p], "couldntconnectto") == 0)
                rest = lh_known(lh_words_count(strrchr(rest, ':'))) ? rest : NULL;
            errors->messages |= (uint64_t)(rest != NULL) << i;
            found |= rest != NULL;
        }
    }
    errors->clock_warning |= lh_words_find(line, "conflictingcpufrequency") != NULL;
    return found;
}

bool lh_failures_any(const struct lh_perftest_errors *errors)
{
    return errors->messages != 0 || lh_known(errors->status);
}

/* Status 12 has many causes; the rest of the text often rules some in or out. */
static void narrow_down_silence(const struct lh_perftest_output *output, struct lh_finding *finding)
{
    const struct lh_perftest_run *run = &output->runs[output->run_count - 1];
    double last_bytes = run->row_count ? output->rows[output->row_count - 1].printed[LH_COLUMN_SIZE] : LH_UNKNOWN;
    bool worked = output->errors.completed > 0 || lh_known(last_bytes);
    if (worked)
        lh_finding_detail(finding,
                          "Earlier requests did complete, so the addresses are right and nothing is filtered.");
    if (!(output->errors.completed > 0) && last_bytes >= LH_MTU_MIN && last_bytes < run->mtu)
        lh_finding_detail(finding,
                          "Messages of %.0f bytes passed and none of the next size did, which points to a hop whose "
                          "MTU is too small for an RDMA MTU of %u.",
                          last_bytes, run->mtu);
    if (worked || strcmp(run->link, "Ethernet") != 0 || strcmp(run->transport, "IW") == 0)
        return;
    if (run->local_gid == LH_GID_LINK_LOCAL || run->remote_gid == LH_GID_LINK_LOCAL)
        lh_finding_detail(finding, "One of the GIDs is link-local (fe80::), which cannot cross a router.");
    else if (run->local_gid && run->remote_gid && run->local_gid != run->remote_gid)
        lh_finding_detail(finding, "One GID is IPv4 and the other IPv6, which cannot work.");
}

static void report_status(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    const struct lh_perftest_errors *errors = &output->errors;
    const struct lh_status *status = lh_status_of(lh_to_u32(errors->status));
    struct lh_finding *finding =
        lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "The run failed with status %.0f (%s): %s.",
                        errors->status, status->name, status->meaning);
    lh_finding_detail(finding, "Usually %s.", status->causes);
    if (errors->status == LH_STATUS_RETRY_EXCEEDED)
        narrow_down_silence(output, finding);
    lh_finding_number(finding, "status", errors->status);
    lh_finding_number(finding, "vendor_error", errors->vendor_error);
    lh_finding_number(finding, "posted_messages", errors->posted);
    lh_finding_number(finding, "completed_messages", errors->completed);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%c%s.", toupper((unsigned char)status->remedy[0]),
                      status->remedy + 1);
}

void lh_failures_report(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    bool explained = lh_known(output->errors.status);
    if (explained)
        report_status(output, findings);
    for (size_t i = 0; i < LH_COUNT_OF(failures); i++) {
        const struct failure *failure = &failures[i];
        if (!(output->errors.messages >> i & 1) || (failure->follows && explained))
            continue;
        struct lh_finding *finding = lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "%s", failure->summary);
        lh_finding_detail(finding, "%s", failure->detail);
        struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", failure->remedy);
        if (failure->line)
            lh_remedy_line(remedy, "%s", failure->line);
        explained = true;
    }
}

#include "advisors/perftest/failures.h"

#include <ctype.h>
#include <string.h>

#include "advisors/perftest/completion.h"
#include "advisors/perftest/messages.h"
#include "advisors/perftest/words.h"
#include "core/base/numbers.h"
#include "core/wire/status.h"

struct lh_perftest_errors lh_failures_none(void)
{
    return (struct lh_perftest_errors){
        .status = LH_UNKNOWN, .vendor_error = LH_UNKNOWN, .posted = LH_UNKNOWN, .completed = LH_UNKNOWN};
}

static bool has_message(const char *line, const struct lh_message *message)
{
    for (size_t i = 0; i < LH_COUNT_OF(message->phrases) && message->phrases[i]; i++) {
        const char *rest = lh_words_find(line, message->phrases[i]);
        if (rest && (!message->confirms || message->confirms(line, rest)))
            return true;
    }
    return false;
}

/* The kernel cannot pin a GPU's pages as it does the host's, and says EFAULT; a low limit gives ENOMEM. */
static bool shows_gpu_memory(const char *line)
{
    static const char *const phrases[] = {"usecuda", "userocm", "gpubuffer", "ibvregdmabufmrfailed", "mrwitherror=14"};
    for (size_t i = 0; i < LH_COUNT_OF(phrases); i++)
        if (lh_words_find(line, phrases[i]))
            return true;
    return strstr(line, "ibv_reg_mr") && strstr(line, "Bad address");
}

bool lh_failures_read(const char *line, struct lh_perftest_errors *errors)
{
    bool found = lh_completion_read(line, errors);
    for (size_t i = 0; i < lh_message_count; i++) {
        bool has = has_message(line, &lh_messages[i]);
        errors->messages |= (uint64_t)has << i;
        found |= has;
    }
    errors->gpu_memory |= shows_gpu_memory(line);
    errors->clock_warning |= lh_words_find(line, "conflictingcpufrequency") != NULL;
    errors->nccl_sockets |= lh_words_find(line, "ncclinfousingnetworksocket") || lh_words_find(line, "vianet/socket");
    return found || errors->nccl_sockets;
}

bool lh_failures_any(const struct lh_perftest_errors *errors)
{
    return errors->messages != 0 || lh_known(errors->status);
}

static void check_gids(enum lh_gid_kind local, enum lh_gid_kind remote, struct lh_finding *finding)
{
    if (local == LH_GID_LINK_LOCAL || remote == LH_GID_LINK_LOCAL)
        lh_finding_detail(finding, "One of the GIDs is link-local (fe80::), which cannot cross a router.");
    else if (local && remote && local != remote)
        lh_finding_detail(finding, "One GID is IPv4 and the other IPv6, which cannot work.");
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
    if (worked)
        return;
    if (strcmp(run->link, "Ethernet") == 0 && strcmp(run->transport, "IW") != 0)
        check_gids(run->local_gid, run->remote_gid, finding);
    else
        check_gids(output->errors.local_gid, output->errors.remote_gid, finding);
}

static void advise_on_silence(const struct lh_perftest_errors *errors, struct lh_finding *finding)
{
    bool nccl = errors->program == LH_PROGRAM_NCCL;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
        "If it fails at the start, find the device and the GID that reach the peer, and give them in %s.",
        nccl ? "NCCL_IB_HCA and NCCL_IB_GID_INDEX" : "UCX_NET_DEVICES and UCX_IB_GID_INDEX");
    lh_remedy_line(remedy, "longhaul doctor %s", errors->remote_address[0] ? errors->remote_address : "PEER");
    remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                               "If it fails later, see whether the peer's process ended first. If not, watch for loss "
                               "and link errors, and let the QPs wait longer.");
    lh_remedy_line(remedy, "longhaul doctor --watch");
    lh_remedy_line(remedy, "export %s", nccl ? "NCCL_IB_TIMEOUT=22" : "UCX_RC_TIMEOUT=4s");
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
    if (errors->status == LH_STATUS_RETRY_EXCEEDED && errors->program != LH_PROGRAM_PERFTEST)
        advise_on_silence(errors, finding);
    else
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%c%s.", toupper((unsigned char)status->remedy[0]),
                          status->remedy + 1);
}

static void report_sockets(struct lh_findings *findings)
{
    struct lh_finding *finding =
        lh_findings_add(findings, "no-rdma", LH_SEVERITY_WARNING, "NCCL used TCP sockets, and not RDMA.");
    lh_finding_detail(finding, "It does that when NCCL_IB_DISABLE is set or it finds no device: NCCL_IB_HCA names none "
                               "that is active, the verbs provider is missing, or a container lacks /dev/infiniband.");
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                     "List the devices that the job can see, from inside its container."),
                   "longhaul doctor");
}

void lh_failures_report(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    bool explained = lh_known(output->errors.status);
    if (explained)
        report_status(output, findings);
    enum lh_memory other_memory = output->errors.gpu_memory ? LH_MEMORY_HOST : LH_MEMORY_GPU;
    for (size_t i = 0; i < lh_message_count; i++) {
        const struct lh_message *failure = &lh_messages[i];
        if (!(output->errors.messages >> i & 1) || (failure->follows && explained) || failure->memory == other_memory)
            continue;
        struct lh_finding *finding = lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "%s", failure->summary);
        lh_finding_detail(finding, "%s", failure->detail);
        struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", failure->remedy);
        if (failure->line)
            lh_remedy_line(remedy, "%s", failure->line);
        explained = true;
    }
    if (output->errors.nccl_sockets)
        report_sockets(findings);
}

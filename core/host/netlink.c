#include "core/host/netlink.h"

#include <errno.h>
#include <string.h>

/* The most that the kernel puts in one part of a dump. */
enum { ANSWER_BYTES = 32768 };

struct nlmsghdr *lh_netlink_start(struct lh_netlink_request *request, uint16_t type, uint16_t flags)
{
    *request = (struct lh_netlink_request){0};
    struct nlmsghdr *message = mnl_nlmsg_put_header(request->bytes);
    message->nlmsg_type = type;
    /* A dump ends with a message of its own; any other answer ends with the acknowledgement. */
    message->nlmsg_flags = NLM_F_REQUEST | (flags ? flags : NLM_F_ACK);
    message->nlmsg_seq = 1;
    return message;
}

int lh_netlink_exchange(struct mnl_socket *socket, const struct nlmsghdr *request, mnl_cb_t on_message, void *context)
{
    alignas(struct nlmsghdr) char answer[ANSWER_BYTES];
    if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
        return errno;
    for (int state = MNL_CB_OK; state != MNL_CB_STOP;) {
        ssize_t got = mnl_socket_recvfrom(socket, answer, sizeof answer);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return errno;
        state = mnl_cb_run(answer, (size_t)got, 0, 0, on_message, context);
        if (state == MNL_CB_ERROR)
            return errno;
    }
    return 0;
}

struct mnl_socket *lh_netlink_open(int bus)
{
    return mnl_socket_open2(bus, SOCK_CLOEXEC); /* the first question binds it */
}

int lh_netlink_ask(int bus, const struct nlmsghdr *request, mnl_cb_t on_message, void *context)
{
    struct mnl_socket *socket = lh_netlink_open(bus);
    if (!socket)
        return errno;
    int cause = lh_netlink_exchange(socket, request, on_message, context);
    mnl_socket_close(socket);
    return cause;
}

static const struct nlattr *find(const char *start, const char *end, uint16_t type)
{
    for (const struct nlattr *at = (const void *)start; mnl_attr_ok(at, (int)(end - (const char *)at));
         at = mnl_attr_next(at))
        if (mnl_attr_get_type(at) == type)
            return at;
    return NULL;
}

const struct nlattr *lh_netlink_find(const struct nlmsghdr *message, size_t header_bytes, uint16_t type)
{
    return find(mnl_nlmsg_get_payload_offset(message, header_bytes), mnl_nlmsg_get_payload_tail(message), type);
}

const struct nlattr *lh_netlink_find_nested(const struct nlattr *nest, uint16_t type)
{
    if (!nest)
        return NULL;
    const char *start = mnl_attr_get_payload(nest);
    return find(start, start + mnl_attr_get_payload_len(nest), type);
}

bool lh_netlink_copy(const struct nlattr *attribute, void *value, size_t size_bytes)
{
    if (!attribute || mnl_attr_get_payload_len(attribute) < size_bytes)
        return false;
    memcpy(value, mnl_attr_get_payload(attribute), size_bytes);
    return true;
}

const char *lh_netlink_text(const struct nlattr *attribute)
{
    return attribute && mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) == 0 ? mnl_attr_get_str(attribute) : NULL;
}

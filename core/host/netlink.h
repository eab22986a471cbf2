/* One question to the kernel over netlink, and checked reads of the answer's attributes. */
#pragma once

#include <libmnl/libmnl.h>
#include <stdalign.h>

struct lh_netlink_request {
    alignas(struct nlmsghdr) char bytes[512];
};

/* `flags` is NLM_F_DUMP or 0. Add the family's header and attributes to the result with libmnl. */
struct nlmsghdr *lh_netlink_start(struct lh_netlink_request *request, uint16_t type, uint16_t flags);

/* Gives each message of the answer to `on_message`. Returns 0, or an errno value. */
int lh_netlink_ask(int bus, const struct nlmsghdr *request, mnl_cb_t on_message, void *context);

/* For many questions in a row. NULL, with errno set, on failure. Release with mnl_socket_close(). */
struct mnl_socket *lh_netlink_open(int bus);

/* As lh_netlink_ask(). `on_message` must read the answer to its end, or the next question gets the rest of it. */
int lh_netlink_exchange(struct mnl_socket *socket, const struct nlmsghdr *request, mnl_cb_t on_message, void *context);

/* These give NULL or false if the attribute is missing or too short. All accept NULL. */
const struct nlattr *lh_netlink_find(const struct nlmsghdr *message, size_t header_bytes, uint16_t type);
const struct nlattr *lh_netlink_find_nested(const struct nlattr *nest, uint16_t type);
bool lh_netlink_copy(const struct nlattr *attribute, void *value, size_t size_bytes);
const char *lh_netlink_text(const struct nlattr *attribute);

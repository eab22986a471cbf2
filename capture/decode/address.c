#include "capture/decode/address.h"

#include <arpa/inet.h>
#include <stdio.h>

static bool is_marked(const struct lh_address *address, uint8_t mark)
{
    const struct lh_address marked = {.bytes = {[LH_ADDRESS_MARK_AT] = mark}};
    return address->words[0] == marked.words[0];
}

const char *lh_address_format(const struct lh_address *address, char text[LH_ADDRESS_TEXT_BYTES])
{
    const uint8_t *b = address->bytes;
    if (lh_address_is_ipv4(address))
        inet_ntop(AF_INET, b + 12, text, LH_ADDRESS_TEXT_BYTES);
    else if (is_marked(address, LH_ADDRESS_MARK_LID))
        snprintf(text, LH_ADDRESS_TEXT_BYTES, "LID %u", lh_be16(b + 14));
    else if (is_marked(address, LH_ADDRESS_MARK_MAC))
        snprintf(text, LH_ADDRESS_TEXT_BYTES, "%02x:%02x:%02x:%02x:%02x:%02x", b[10], b[11], b[12], b[13], b[14],
                 b[15]);
    else
        inet_ntop(AF_INET6, b, text, LH_ADDRESS_TEXT_BYTES);
    return text;
}

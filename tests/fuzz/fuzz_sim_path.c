/* The text of a simulated path: it is refused with a cause, or gives a path that can be opened. */
#include <stdlib.h>
#include <string.h>

#include "core/transport/sim/sim.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct lh_error err = {0};
    struct lh_sim_path path;
    struct lh_port *client, *server;
    if (!text)
        return 0;
    if (!lh_sim_parse(text, &path, &err)) {
        if (err.cause[0] == '\0' || err.remedy[0] == '\0')
            abort();
    } else if (lh_sim_open(&path, NULL, &client, &server, &err)) {
        lh_port_close(client);
        lh_port_close(server);
    }
    free(text);
    return 0;
}

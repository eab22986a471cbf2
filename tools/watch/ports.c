#include "tools/watch/ports.h"

#include <stdlib.h>

void lh_watch_ports_restart(struct lh_watch_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        lh_counters_read(ports->items[i].facts.device, ports->items[i].number, &ports->at_start[i]);
}

static bool list_ports(struct lh_watch_ports *ports, const struct lh_devices *devices)
{
    size_t count = 0;
    for (size_t i = 0; i < devices->count; i++)
        count += devices->items[i].port_count;
    ports->items = calloc(count + 1, sizeof *ports->items);
    ports->at_start = calloc(count + 1, sizeof *ports->at_start);
    if (!ports->items || !ports->at_start)
        return false;
    for (const struct lh_device *device = devices->items; ports->count < count; device++) {
        for (size_t i = 0; i < device->port_count; i++, ports->count++) {
            ports->items[ports->count].number = device->ports[i].number;
            ports->items[ports->count].facts = lh_host_facts_of(device, &device->ports[i]);
        }
    }
    lh_watch_ports_restart(ports);
    return true;
}

bool lh_watch_ports_open(struct lh_watch_ports *ports, struct lh_error *err)
{
    *ports = (struct lh_watch_ports){0};
    struct lh_devices devices;
    bool opened = lh_devices_read(NULL, NULL, &devices, err) && (list_ports(ports, &devices) || lh_fail_memory(err));
    lh_devices_free(&devices);
    return opened;
}

void lh_watch_ports_read(struct lh_watch_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        struct lh_watched_port *port = &ports->items[i];
        struct lh_counters now;
        lh_counters_read(port->facts.device, port->number, &now);
        port->rises.count = 0;
        for (const struct lh_counter *counter = now.items; counter < now.items + now.count; counter++) {
            double rise = lh_counter_rise(&ports->at_start[i], &now, counter->name);
            if (lh_known(rise))
                lh_counters_add(&port->rises, counter->name, (uint64_t)rise);
        }
    }
}

void lh_watch_ports_close(struct lh_watch_ports *ports)
{
    free(ports->at_start);
    free(ports->items);
    *ports = (struct lh_watch_ports){0};
}

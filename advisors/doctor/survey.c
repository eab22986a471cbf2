#include "advisors/doctor/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "core/base/numbers.h"
#include "core/transport/verbs/verbs.h"

static void ask_verbs(struct lh_surveyed_port *port)
{
    struct lh_egress egress = {.port = port->port->number, .protocol = port->port->protocol};
    memcpy(egress.device, port->device->name, sizeof egress.device);
    struct lh_port *opened = lh_verbs_open(&egress, &port->verbs_error);
    if (opened)
        port->limits = opened->facts;
    lh_port_close(opened);
}

static void add_port(struct lh_survey *survey, const struct lh_device *device, const struct lh_device_port *from)
{
    struct lh_surveyed_port *port = &survey->ports[survey->port_count++];
    port->device = device;
    port->port = from;
    if (device->port_count > 1)
        snprintf(port->name, sizeof port->name, "%s port %u", device->name, from->number);
    else
        snprintf(port->name, sizeof port->name, "%s", device->name);
    port->facts = lh_host_facts_of(device, from);
    port->flow = lh_flow_control_read(survey->sysfs ? "" : from->netdev);
    lh_survey_counters(survey, port, &port->counters);
    if (survey->sysfs)
        return;
    lh_host_facts_complete(device, from, &port->facts);
    ask_verbs(port);
}

static void read_system(struct lh_survey *survey)
{
    struct utsname names;
    if (uname(&names) == 0) {
        snprintf(survey->hostname, sizeof survey->hostname, "%s", names.nodename);
        snprintf(survey->kernel, sizeof survey->kernel, "%s", names.release);
    }
    survey->memlock_bytes = lh_memlock_bytes();
    survey->tcp = lh_tcp_settings_read();
}

bool lh_survey_read(struct lh_survey *survey, const char *sysfs, const struct lh_egress_wish *wish,
                    struct lh_error *err)
{
    *survey = (struct lh_survey){
        .sysfs = sysfs,
        .processors = lh_processors_read(sysfs),
        .memlock_bytes = LH_UNKNOWN,
        .tcp = {LH_UNKNOWN, LH_UNKNOWN},
    };
    if (!sysfs)
        read_system(survey);
    if (!lh_devices_read(sysfs, wish->device, &survey->devices, err))
        return false;
    if (wish->device && survey->devices.count == 0)
        return lh_fail(err, "leave out -d to see them all", "there is no RDMA device %s", wish->device);

    size_t most = 1;
    for (size_t i = 0; i < survey->devices.count; i++)
        most += survey->devices.items[i].port_count;
    survey->ports = calloc(most, sizeof *survey->ports);
    if (!survey->ports)
        return lh_fail_memory(err);
    for (size_t i = 0; i < survey->devices.count; i++) {
        const struct lh_device *device = &survey->devices.items[i];
        for (size_t p = 0; p < device->port_count; p++)
            if (!wish->port || wish->port == device->ports[p].number)
                add_port(survey, device, &device->ports[p]);
    }
    if (wish->port && survey->port_count == 0)
        return lh_fail(err, "leave out -i to see them all", "there is no RDMA port %u", wish->port);
    return true;
}

void lh_survey_free(struct lh_survey *survey)
{
    free(survey->ports);
    lh_devices_free(&survey->devices);
    *survey = (struct lh_survey){0};
}

void lh_survey_counters(const struct lh_survey *survey, const struct lh_surveyed_port *port,
                        struct lh_counters *counters)
{
    if (survey->sysfs)
        lh_counters_read_sysfs(survey->sysfs, port->device->name, port->port->number, counters);
    else
        lh_counters_read(port->device->name, port->port->number, counters);
}

uint32_t lh_surveyed_mtu(const struct lh_surveyed_port *port)
{
    if (port->limits.mtu)
        return port->limits.mtu;
    return port->port->protocol == LH_PROTOCOL_ROCE ? lh_roce_mtu(port->port->netdev_mtu) : 0;
}

const struct lh_surveyed_port *lh_survey_first_active(const struct lh_survey *survey, uint32_t pci_vendor)
{
    for (size_t i = 0; i < survey->port_count; i++) {
        const struct lh_surveyed_port *port = &survey->ports[i];
        if (lh_surveyed_is_active(port) && (pci_vendor == 0 || port->device->pci_vendor == pci_vendor))
            return port;
    }
    return NULL;
}

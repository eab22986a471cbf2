#include "tools/doctor/snapshot.h"

#include <stdio.h>

#include "advisors/doctor/checks.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "tools/cli/document.h"

static json_t *truth(double value)
{
    return lh_known(value) ? json_boolean(value != 0) : json_null();
}

static json_t *host_json(const struct lh_survey *survey)
{
    return LH_JSON_OBJECT(
        {"name", lh_json_nonempty(survey->hostname)}, {"kernel", lh_json_nonempty(survey->kernel)},
        {"sysfs", lh_json_text(survey->sysfs)},
        {"memlock_unlimited", isnan(survey->memlock_bytes) ? json_null() : json_boolean(isinf(survey->memlock_bytes))},
        {"memlock_bytes", lh_json_whole(survey->memlock_bytes)},
        {"numa_nodes", lh_json_nonzero(survey->processors.numa_nodes)},
        {"governor", lh_json_nonempty(survey->processors.governor)},
        {"cpufreq_driver", lh_json_nonempty(survey->processors.driver)},
        {"tcp_rmem_max_bytes", lh_json_whole(survey->tcp.rmem_max_bytes)},
        {"tcp_wmem_max_bytes", lh_json_whole(survey->tcp.wmem_max_bytes)},
        {"tcp_congestion_control", lh_json_nonempty(survey->tcp.congestion_control)});
}

/* The goodput is that of `slowest`. */
static json_t *link_json(const struct lh_pcie_link *link, const struct lh_pcie_link *slowest)
{
    return LH_JSON_OBJECT(
        {"address", lh_json_nonempty(link->address)}, {"generation", lh_json_nonzero(link->generation)},
        {"width", lh_json_nonzero(link->width)}, {"max_generation", lh_json_nonzero(link->max_generation)},
        {"max_width", lh_json_nonzero(link->max_width)}, {"slot_generation", lh_json_nonzero(link->slot_generation)},
        {"slot_width", lh_json_nonzero(link->slot_width)},
        {"goodput_bps", lh_json_whole(lh_pcie_goodput_bps(slowest->generation, slowest->width))});
}

static json_t *device_json(const struct lh_device *device)
{
    const struct lh_pcie *pcie = &device->pcie;
    return LH_JSON_OBJECT({"name", lh_json_nonempty(device->name)}, {"driver", lh_json_nonempty(device->driver)},
                          {"firmware", lh_json_nonempty(device->firmware)}, {"board", lh_json_nonempty(device->board)},
                          {"pci_vendor", lh_json_nonzero(device->pci_vendor)},
                          {"software", json_boolean(device->software)},
                          {"numa_node", device->numa_node >= 0 ? json_integer(device->numa_node) : json_null()},
                          {"cpus", lh_json_nonempty(device->cpus)},
                          {"pcie", link_json(&pcie->links[0], &pcie->links[lh_pcie_slowest(pcie)])});
}

static json_t *counters_json(const struct lh_counters *counters)
{
    json_t *object = json_object();
    for (size_t i = 0; i < counters->count; i++) {
        json_t *name = lh_json_text(counters->items[i].name);
        object = lh_json_set(object, json_string_value(name), lh_json_whole((double)counters->items[i].value));
        json_decref(name);
    }
    return object;
}

static json_t *port_json(const struct lh_surveyed_port *surveyed)
{
    const struct lh_device_port *port = surveyed->port;
    return LH_JSON_OBJECT(
        {"device", lh_json_nonempty(surveyed->device->name)}, {"port", json_integer(port->number)},
        {"protocol", lh_json_text(lh_protocol_names[port->protocol])},
        {"state", lh_json_text(lh_port_state_names[port->state])},
        {"active", port->state == LH_PORT_UNKNOWN ? json_null() : json_boolean(lh_surveyed_is_active(surveyed))},
        {"physical_state", lh_json_nonempty(port->physical_state)}, {"rate_bps", lh_json_whole(port->rate_bps)},
        {"mtu", lh_json_nonzero(lh_surveyed_mtu(surveyed))}, {"netdev", lh_json_nonempty(port->netdev)},
        {"netdev_mtu", lh_json_nonzero(port->netdev_mtu)}, {"netem", truth(surveyed->facts.netem)},
        {"counters", counters_json(&surveyed->counters)});
}

static json_t *limits_json(const struct lh_surveyed_port *surveyed)
{
    const struct lh_port_facts *limits = &surveyed->limits;
    return LH_JSON_OBJECT(
        {"device", lh_json_nonempty(surveyed->device->name)}, {"port", json_integer(surveyed->port->number)},
        {"pause_rx", truth(surveyed->flow.pause_rx)}, {"pause_tx", truth(surveyed->flow.pause_tx)},
        {"pfc_priority_mask", lh_json_whole(surveyed->flow.pfc_priorities)},
        {"max_qps", lh_json_nonzero(limits->max_qps)}, {"max_depth", lh_json_nonzero(limits->max_depth)},
        {"max_read_depth", lh_json_nonzero(limits->max_read_depth)},
        {"max_size_bytes", lh_json_nonzero((double)limits->max_size_bytes)});
}

static json_t *gid_json(const char *device, uint32_t port, const struct lh_gid *gid)
{
    return LH_JSON_OBJECT({"device", lh_json_nonempty(device)}, {"port", json_integer(port)},
                          {"index", json_integer(gid->index)}, {"type", lh_json_text(lh_gid_type_names[gid->type])},
                          {"address", lh_json_nonempty(lh_address_text(&gid->address).text)},
                          {"netdev", lh_json_nonempty(gid->netdev)});
}

json_t *lh_json_survey(const struct lh_survey *survey)
{
    json_t *devices = json_array();
    json_t *bridges = json_array();
    for (size_t i = 0; i < survey->devices.count; i++) {
        const struct lh_device *device = &survey->devices.items[i];
        devices = lh_json_append(devices, device_json(device));
        for (size_t hop = 1; hop < device->pcie.count; hop++) {
            const struct lh_pcie_link *link = &device->pcie.links[hop];
            json_t *place =
                LH_JSON_OBJECT({"device", lh_json_nonempty(device->name)}, {"hop", json_integer((json_int_t)hop)});
            bridges = lh_json_append(bridges, lh_json_merge(place, link_json(link, link)));
        }
    }
    json_t *ports = json_array();
    json_t *limits = json_array();
    json_t *gids = json_array();
    for (size_t i = 0; i < survey->port_count; i++) {
        const struct lh_surveyed_port *port = &survey->ports[i];
        ports = lh_json_append(ports, port_json(port));
        if (!survey->sysfs)
            limits = lh_json_append(limits, limits_json(port));
        for (size_t g = 0; g < port->port->gid_count; g++)
            gids = lh_json_append(gids, gid_json(port->device->name, port->port->number, &port->port->gids[g]));
    }
    return LH_JSON_OBJECT({"host", host_json(survey)}, {"devices", devices}, {"bridges", bridges}, {"ports", ports},
                          {"limits", limits}, {"gids", gids});
}

json_t *lh_json_advised_gids(const struct lh_survey *survey)
{
    json_t *rows = json_array();
    for (const struct lh_surveyed_port *port = survey->ports; port < survey->ports + survey->port_count; port++) {
        for (size_t i = 0; i < port->port->gid_count; i++) {
            const struct lh_gid *gid = &port->port->gids[i];
            if (!lh_doctor_gid_is_advised(port, gid))
                continue;
            char perftest[sizeof(struct lh_shell_word) + 40];
            char nccl[40];
            snprintf(perftest, sizeof perftest, "-d %s -i %u -x %u", lh_shell_word(port->device->name, "DEVICE").text,
                     port->port->number, gid->index);
            snprintf(nccl, sizeof nccl, "NCCL_IB_GID_INDEX=%u", gid->index);
            rows = lh_json_append(rows, lh_json_merge(gid_json(port->device->name, port->port->number, gid),
                                                      LH_JSON_OBJECT({"perftest", lh_json_text(perftest)},
                                                                     {"nccl", lh_json_text(nccl)})));
        }
    }
    return rows;
}

json_t *lh_json_peer(const char *peer, const struct lh_egress *egress)
{
    json_t *object = LH_JSON_OBJECT({"name", lh_json_text(peer)});
    if (!egress)
        return object;
    const struct lh_ip_route *route = &egress->route;
    return lh_json_merge(object, LH_JSON_OBJECT({"gid", gid_json(egress->device, egress->port, &egress->gid)},
                                                {"on_route", json_boolean(egress->on_route)},
                                                {"netdev", lh_json_nonempty(route->netdev)},
                                                {"source", lh_json_nonempty(lh_address_text(&route->source).text)},
                                                {"routed", json_boolean(route->by_gateway)},
                                                {"route_mtu", lh_json_nonzero(route->mtu)}));
}

json_t *lh_json_firmwares(const struct lh_firmwares *firmwares)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < firmwares->count; i++) {
        const struct lh_firmware *firmware = &firmwares->items[i];
        for (size_t setting = 0; setting < LH_FIRMWARE_SETTING_COUNT; setting++) {
            const struct lh_firmware_value *value = &firmware->values[setting];
            if (value->present)
                rows = lh_json_append(rows,
                                      LH_JSON_OBJECT({"number", json_integer((json_int_t)i + 1)},
                                                     {"device", lh_json_nonempty(firmware->device)},
                                                     {"type", lh_json_nonempty(firmware->type)},
                                                     {"setting", lh_json_nonempty(lh_firmware_setting_names[setting])},
                                                     {"default", lh_json_whole(value->factory)},
                                                     {"running", lh_json_whole(value->running)},
                                                     {"next_boot", lh_json_whole(value->next_boot)}));
        }
    }
    return rows;
}

#include "shim/capture/survey.h"

#include <stdio.h>

#include "shim/base/guest.h"
#include "shim/calls/abi.h"
#include "shim/capture/context.h"
#include "shim/capture/driver.h"
#include "shim/capture/libraries.h"
#include "shim/trace/file.h"
#include "shim/trace/json.h"
#include "shim/trace/lock.h"

/* A call can succeed without making a context. Tries are limited, to keep the steady path quick. */
enum {
    TRIES = 8,
    LISTED_DEVICES = 32
};

OFTEN_READ _Atomic uint32_t surveyed_at_init, surveyed;

static struct {
    _Atomic bool has_version, has_devices;
    _Atomic uint32_t has_context;
    _Atomic unsigned tries[LISTED_DEVICES][2];
    struct capability {
        int major, minor;
    } capabilities[LISTED_DEVICES];
} survey;

void survey_write_capability(int device)
{
    if ((unsigned)device < LISTED_DEVICES && survey.capabilities[device].major)
        json_version("compute_capability", survey.capabilities[device].major,
                     survey.capabilities[device].minor);
}

static void write_uuid(const unsigned char uuid[16])
{
    char text[48] = "GPU", *end = text + strlen(text);
    for (int i = 0; i < 16; i++)
        end += snprintf(end, 4, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                        uuid[i]);
    json_text("uuid", text);
}

/* A CUdevice is its ordinal. */
static void record_device(const struct driver *driver, int device)
{
    char name[128] = "", bus[32] = "";
    unsigned char uuid[16];
    size_t total_bytes = 0;
    struct capability capability = {0};
    int integrated = 0;
    driver->device_name(name, sizeof name - 1, device);
    driver->device_bus(bus, sizeof bus - 1, device);
    driver->device_memory(&total_bytes, device);
    driver->device_attribute(&capability.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                             device);
    driver->device_attribute(&capability.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                             device);
    driver->device_attribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, device);
    bool has_uuid = driver->device_uuid(uuid, device) == 0;

    SESSION_LOCKED;
    survey.capabilities[device] = capability;
    json_begin("device");
    json_number("device", device);
    json_text("name", name);
    survey_write_capability(device);
    if (has_uuid)
        write_uuid(uuid);
    json_text("pci_bus_id", bus);
    json_known("total_bytes", total_bytes ? (int64_t)total_bytes : UNKNOWN);
    json_flag("integrated", integrated);
    trace_append();
}

static void record_driver(int version, int device_count)
{
    SESSION_LOCKED;
    json_begin("driver");
    if (version)
        json_cuda_version("cuda_version", version);
    json_known("visible_devices", device_count);
    trace_append();
    libraries_record();
}

void survey_devices(void)
{
    const struct driver *driver = LOAD(survey.has_devices) ? NULL : driver_functions();
    if (!driver)
        return;
    int version = 0, count;
    driver->version(&version);
    if (driver->device_count(&count) != 0) {
        if (version && !atomic_exchange(&survey.has_version, true))
            record_driver(version, UNKNOWN);
    } else if (!atomic_exchange(&survey.has_devices, true)) {
        record_driver(version, count);
        for (int device = 0; device < count && device < LISTED_DEVICES; device++)
            record_device(driver, device);
    }
}

void survey_after_success(bool init_call)
{
    GUEST_SCOPE;
    uint32_t done = device_bit(self.device);
    bool last_try =
        atomic_fetch_add(&survey.tries[(unsigned)self.device % LISTED_DEVICES][init_call], 1) >=
        TRIES;
    survey_devices();
    struct context_view view = context_ask(driver_functions(), false, 0);
    if (view.state == CONTEXT_ALIVE) {
        done = device_bit(self.device);
        if (!(atomic_fetch_or(&survey.has_context, done) & done)) {
            SESSION_LOCKED;
            json_begin("context");
            json_time("time", clock_ns(CLOCK_REALTIME));
            json_number("device", self.device);
            context_write_memory(&view);
            trace_append();
        }
    } else if (!last_try) {
        return;
    }
    atomic_fetch_or(&surveyed_at_init, done);
    if (view.state == CONTEXT_ALIVE || !init_call)
        atomic_fetch_or(&surveyed, done);
}

void survey_reset(void)
{
    memset((void *)&survey, 0, sizeof survey);
    STORE(surveyed_at_init, 0);
    STORE(surveyed, 0);
}

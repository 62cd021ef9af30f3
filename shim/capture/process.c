#include "shim/capture/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/peek.h"
#include "shim/base/settings.h"
#include "shim/bind/object.h"
#include "shim/capture/launcher.h"
#include "shim/capture/python.h"
#include "shim/capture/secrets.h"
#include "shim/trace/json.h"

enum {
    MOST_ANCESTORS = 16,
    MOST_ARGUMENTS = 256
};

static char scratch[64 * 1024];

struct identity {
    int64_t parent, start_ticks;
};

static struct identity identity_of(const char *process)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%s/stat", process);
    peek_file(path, scratch, 1024);
    struct identity identity = {UNKNOWN, UNKNOWN};
    /* The second field is the program's name, which may hold anything. */
    const char *at = strrchr(scratch, ')');
    for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 22; field++) {
        if (field == 4)
            identity.parent = strtoll(at, NULL, 10);
        if (field == 22)
            identity.start_ticks = strtoll(at, NULL, 10);
    }
    return identity;
}

static bool preloads_shim(const char *process)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%s/environ", process);
    size_t length = peek_file(path, scratch, sizeof scratch);
    for (const char *variable = scratch; variable < scratch + length;
         variable += strlen(variable) + 1)
        if (starts_with(variable, "LD_PRELOAD="))
            return strstr(variable, file_name_of(object_of_shim()->l_name)) != NULL;
    return false;
}

static void write_ancestors(int64_t pid)
{
    json_open_list("ancestors");
    for (int depth = 0; depth < MOST_ANCESTORS && pid > 0; depth++) {
        char name[24];
        snprintf(name, sizeof name, "%d", (int)pid);
        if (!preloads_shim(name))
            break;
        struct identity identity = identity_of(name);
        json_open_object(NULL);
        json_number("pid", pid);
        json_known("start_ticks", identity.start_ticks);
        json_close_object();
        pid = identity.parent;
    }
    json_close_list();
}

static void write_command(void)
{
    size_t length = peek_file("/proc/self/cmdline", scratch, 16 * 1024);
    const char *argument = scratch, *previous = NULL;
    json_open_list("command");
    for (int count = 0; count < MOST_ARGUMENTS && argument < scratch + length; count++) {
        char shown[512];
        size_t free_length = secret_free_length(argument, previous);
        int kept = free_length < sizeof shown - sizeof REDACTED
                       ? (int)free_length
                       : (int)(sizeof shown - sizeof REDACTED);
        snprintf(shown, sizeof shown, "%.*s%s", kept, argument,
                 argument[free_length] ? REDACTED : "");
        json_text_even_empty(NULL, shown);
        previous = argument;
        argument += strlen(argument) + 1;
    }
    json_close_list();
}

static void write_link(const char *key, const char *link)
{
    ssize_t length = readlink(link, scratch, PATH_MAX);
    scratch[length > 0 ? length : 0] = '\0';
    json_text(key, scratch);
}

void process_describe(const char *host, uint64_t time_ns, bool forked)
{
    struct identity identity = identity_of("self");
    struct stat pid_namespace;
    live->start_ticks = identity.start_ticks == UNKNOWN ? 0 : identity.start_ticks;
    live->pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) == 0 ? pid_namespace.st_ino : 0;
    live->rank = (int32_t)launcher_rank();

    json_begin("process");
    json_number("format", 1);
    json_text("shim", CUDNNWATCH_VERSION);
    json_time("time", time_ns);
    if (identity.start_ticks != UNKNOWN) {
        uint64_t booted_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
        json_time("started",
                  booted_ns + identity.start_ticks * (1000000000 / sysconf(_SC_CLK_TCK)));
    }
    json_text("host", host);
    peek_file("/proc/sys/kernel/random/boot_id", scratch, 37);
    json_text("boot_id", scratch);
    json_known("pid_namespace", live->pid_namespace ? (int64_t)live->pid_namespace : UNKNOWN);
    json_number("pid", getpid());
    json_number("ppid", getppid());
    json_known("start_ticks", identity.start_ticks);
    write_ancestors(identity.parent);
    json_flag("forked", forked);
    write_command();
    write_link("executable", "/proc/self/exe");
    write_link("cwd", "/proc/self/cwd");
    json_text("python_version", ACQUIRE(interpreter.layout) ? interpreter.version : NULL);
    json_text("run", settings_run());
    launcher_write();
    json_boolean("driver_layer", settings_driver_layer());
    json_boolean("runtime_layer", settings_runtime_layer());
    json_boolean("library_layer", settings_library_layer());
    json_boolean("python_layer", settings_python_layer());
    json_text("live_state", live_path());
}

#include "base/timeline.h"

#include "base/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Each event is one unbuffered write, so a crash loses none and a forked child repeats none. */
static atomic_int file = -1;
static pid_t owner;

gtree_status timeline_open(const char *path) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    if (!path || !*path || timeline_is_open()) return GTREE_OK;
    gtree_status status = GTREE_OK;
    pthread_mutex_lock(&opening);
    if (!timeline_is_open()) {
        const int opened = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
        owner = getpid();
        if (opened < 0)
            status =
                FAIL(GTREE_INVALID_ARGUMENT, "GRAPHTREE_TRACE: cannot write %s: %s", path, strerror(errno));
        else
            dprintf(opened,
                    "[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"graphtree\"}}",
                    owner);
        file = opened;
    }
    pthread_mutex_unlock(&opening);
    return status;
}

bool timeline_is_open(void) {
    return file >= 0;
}

__attribute__((destructor)) static void timeline_close(void) {
    const int opened = atomic_exchange(&file, -1);
    if (opened >= 0 && getpid() == owner) dprintf(opened, "\n]\n");
}

uint64_t timeline_now(void) {
    if (!timeline_is_open()) return 0;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void timeline_span(uint64_t start, uint64_t track, const char *phase, const char *name, const char *detail) {
    if (!start || getpid() != owner) return;
    const uint64_t length = timeline_now() - start;
    char safe_name[256], safe_detail[MESSAGE_SIZE];
    escape_text(ESCAPE_JSON, name, safe_name, sizeof safe_name);
    escape_text(ESCAPE_JSON, detail, safe_detail, sizeof safe_detail);
    dprintf(file,
            ",\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s %s\",\"pid\":%d,\"tid\":%" PRIu64
            ",\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64
            ",\"args\":{\"reason\":\"%s\"}}",
            phase, phase, safe_name, owner, track, start / 1000, start % 1000, length / 1000, length % 1000,
            safe_detail);
}

void timeline_name_track(uint64_t track, const char *name) {
    if (!timeline_is_open() || getpid() != owner) return;
    char safe_name[256];
    escape_text(ESCAPE_JSON, name, safe_name, sizeof safe_name);
    dprintf(file,
            ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%" PRIu64
            ",\"args\":{\"name\":\"stream on %s\"}}",
            owner, track, safe_name);
}

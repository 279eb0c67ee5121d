/* Runs a check in a child process, so that a crash or a hang is that check's failure. The parent never loads
 * a plugin, which makes forking safe. */
#include "check.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Shared with the child. Only its main thread notes the call in progress. */
static outcome *report;
static _Thread_local bool is_main_thread;

void conclude(verdict result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->detail, sizeof report->detail, format, arguments);
    va_end(arguments);
    report->verdict = result;
    _exit(EXIT_SUCCESS);
}

const char *enter_slot(const char *name) {
    static const char *latest = "";
    if (!is_main_thread) return name;
    const char *earlier = latest;
    latest = name;
    snprintf(report->slot, sizeof report->slot, "%s", name);
    return earlier;
}

void report_name(const char *name) {
    name_list *found = &report->found;
    EXPECT(found->count < MAX_NAMES, "there are more than %d backends or formats", MAX_NAMES);
    snprintf(found->names[found->count++], NAME_SIZE, "%s", name);
}

static _Noreturn void be_child(void (*run)(void)) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* A driver's chatter stays out of the report. */
    is_main_thread = true;
    run();
    enter_slot("the handlers that run at exit");
    report->verdict = PASSED;
    exit(EXIT_SUCCESS);
}

double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* False if the child had to be killed. */
static bool await_child(pid_t child, int *status) {
    const double deadline = seconds_now() + subject.seconds;
    while (waitpid(child, status, WNOHANG) == 0) {
        if (seconds_now() > deadline) {
            kill(child, SIGKILL);
            waitpid(child, status, 0);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

static outcome judge(pid_t child) {
    int status = 0;
    const bool ended = await_child(child, &status);
    outcome result = *report;
    if (ended && status == 0 && result.verdict != UNFINISHED) return result;
    const char *where = *report->slot ? report->slot : "the check";
    result.verdict = FAILED;
    if (!ended)
        snprintf(result.detail, sizeof result.detail, "hung in %.63s: stopped after %u s (see --timeout)",
                 where, subject.seconds);
    else if (WIFSIGNALED(status))
        snprintf(result.detail, sizeof result.detail, "crashed in %.63s: %s", where,
                 strsignal(WTERMSIG(status)));
    else
        snprintf(result.detail, sizeof result.detail, "ended the process in %.63s, with status %d", where,
                 WEXITSTATUS(status));
    return result;
}

outcome run_isolated(void (*run)(void)) {
    outcome result = {FAILED};
    signal(SIGCHLD, SIG_DFL); /* If it was inherited as ignored, the child's status would be lost. */
    fflush(NULL);
    report = mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = report == MAP_FAILED ? -1 : fork();
    if (child == 0) be_child(run);
    if (child > 0)
        result = judge(child);
    else
        snprintf(result.detail, sizeof result.detail, "cannot start a process: %s", strerror(errno));
    if (report != MAP_FAILED) munmap(report, sizeof *report);
    return result;
}

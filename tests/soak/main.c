/* graphtree-soak: runs a changing workload for a long time, and fails unless its memory stays flat. */
#include "driver.h"
#include "heap.h"
#include "simulated_cuda.h"
#include "workload.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FEWEST_CALLS = 50000, ROUNDS_PER_SAMPLE = 8, QUARTERS = 4 };
enum { HOST_HEAP, RESIDENT, DEVICE, GAUGES };

/* A gauge is flat if its mean over the last quarter is within a tenth, and this, of the second quarter's. */
static const struct {
    const char *name;
    double slack;
} gauges[GAUGES] = {{"host heap", 0}, {"resident", 512 << 10}, {"device", 4 << 10}};

typedef struct quarter {
    double sums[GAUGES], samples;
} quarter;

static const char usage[] = "Usage: graphtree-soak [--device DEVICE] [--calls N] [--leak]\n"
                            "  --device  where to run (default cpu)\n"
                            "  --calls   how many calls to make, from 50000 (default 10000000)\n"
                            "  --leak    lose tensors on purpose, so that the soak fails\n";

/* A sanitizer holds on to freed memory, so under one the resident size says nothing. */
static double resident_bytes(void) {
    char line[128] = "";
    FILE *file = SANITIZED ? NULL : fopen("/proc/self/statm", "r");
    if (!file) return 0;
    char *rest = fgets(line, sizeof line, file) ? line : "0 0";
    fclose(file);
    strtod(rest, &rest);
    return strtod(rest, NULL) * (double)sysconf(_SC_PAGESIZE);
}

static gtree_status add_up(const workload *work, gtree_statistics *sum) {
    for (size_t i = 0; i < 2; i++) {
        gtree_statistics part = {GTREE_SIZED(gtree_statistics)};
        GTREE_TRY(gtree_stream_statistics(work->streams[i], NULL, &part));
        sum->allocated_bytes += part.pool_bytes + part.allocated_bytes + part.cached_bytes;
        sum->replays += part.replays;
        sum->recordings += part.recordings;
        sum->evictions += part.evictions;
        sum->moved_out += part.moved_out;
    }
    return GTREE_OK;
}

/* The simulated driver's own count is preferred, since it does not rely on the library's. */
static double device_bytes(const gtree_statistics *sum) {
    if (!driver_symbol("simcuda_device_bytes")) return (double)sum->allocated_bytes;
    return (double)(DRIVER_FUNCTION(simcuda_device_bytes)(0) + DRIVER_FUNCTION(simcuda_device_bytes)(1));
}

static gtree_status soak(workload *work, uint64_t calls, quarter quarters[QUARTERS]) {
    GTREE_TRY(workload_start(work));
    gtree_statistics sum = {0};
    while (work->calls < calls) {
        quarter *now = &quarters[work->calls / (calls / QUARTERS + 1)];
        for (int i = 0; i < ROUNDS_PER_SAMPLE; i++) GTREE_TRY(workload_round(work));
        sum = (gtree_statistics){0};
        GTREE_TRY(add_up(work, &sum));
        now->sums[HOST_HEAP] += (double)heap_bytes;
        now->sums[RESIDENT] += resident_bytes();
        now->sums[DEVICE] += device_bytes(&sum);
        now->samples++;
    }
    printf("%s: %" PRIu64 " calls, with %" PRIu64 " replays, %" PRIu64 " recordings, %" PRIu64
           " evictions and %" PRIu64 " results moved out\n",
           work->device, work->calls, sum.replays, sum.recordings, sum.evictions, sum.moved_out);
    return GTREE_OK;
}

static bool report(const quarter quarters[QUARTERS]) {
    bool is_flat = true;
    printf("Mean bytes in each quarter of the run:\n");
    for (size_t gauge = 0; gauge < GAUGES; gauge++) {
        double means[QUARTERS];
        printf("  %-10s", gauges[gauge].name);
        for (size_t i = 0; i < QUARTERS; i++)
            printf(" %11.0f", means[i] = quarters[i].sums[gauge] / quarters[i].samples);
        const bool grew = means[QUARTERS - 1] > 1.1 * means[1] + gauges[gauge].slack;
        printf("  %s\n", grew ? "GREW" : means[1] ? "flat" : "not measured");
        is_flat &= !grew;
    }
    return is_flat;
}

static bool parse_calls(const char *text, uint64_t *calls) {
    char *end;
    errno = 0;
    *calls = strtoull(text, &end, 10);
    if (*text >= '0' && *text <= '9' && !*end && !errno && *calls >= FEWEST_CALLS) return true;
    fprintf(stderr, "graphtree-soak: --calls is \"%s\"; give a whole number from %d\n", text, FEWEST_CALLS);
    return false;
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"leak", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    workload work = {.device = "cpu"};
    uint64_t calls = 10000000;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?' && option != 'h') {
        if (option == 'c' && !parse_calls(optarg, &calls)) return 2;
        if (option == 'd') work.device = optarg;
        work.leaks |= option == 'l';
    }
    if (option != -1 || optind != argc) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : 2;
    }

    heap_install();
    quarter quarters[QUARTERS] = {0};
    const gtree_status status = soak(&work, calls, quarters);
    if (status != GTREE_OK)
        fprintf(stderr, "graphtree-soak: after %" PRIu64 " calls: %s\n", work.calls, gtree_error_message());
    workload_end(&work);
    const bool is_flat = status == GTREE_OK && report(quarters);
    if (status == GTREE_OK) printf("Host blocks left at the end: %ld\n", (long)heap_blocks);
    fflush(stdout);
    return is_flat && !heap_blocks ? 0 : 1;
}

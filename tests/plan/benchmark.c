/* Times the planner on each generated shape: plan_benchmark COUNT [SECONDS]. */
#include "shapes.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum { BUFFERS_PER_MEASUREMENT = 100000, MAX_COUNT = 500000 };

static gtree_status measure(shape kind, size_t count, double seconds) {
    sample made = sample_of_shape(kind, count, 1);
    made.problem.seconds = seconds;
    const size_t repeats = seconds > 0 ? 1 : (BUFFERS_PER_MEASUREMENT + count - 1) / count;
    gtree_status status = GTREE_OK;
    const clock_t start = clock();
    for (size_t i = 0; i < repeats && status == GTREE_OK; i++) status = sample_plan(&made);
    const double milliseconds = 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC / (double)repeats;
    if (status == GTREE_OK)
        printf("%-9s %10.4f ms of CPU %6.2f%% over the bound\n", shape_names[kind], milliseconds,
               100 * ((double)made.summary.total_bytes / (double)made.summary.lower_bound - 1));
    sample_free(&made);
    return status;
}

int main(int argc, char **argv) {
    const size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (!count || count > MAX_COUNT) {
        fprintf(stderr, "Usage: plan_benchmark COUNT [SECONDS], with 1 to %d buffers\n", MAX_COUNT);
        return EXIT_FAILURE;
    }
    for (shape kind = 0; kind < SHAPE_COUNT; kind++) {
        if (measure(kind, count, argc > 2 ? strtod(argv[2], NULL) : 0) == GTREE_OK) continue;
        fprintf(stderr, "%s\n", gtree_error_message());
        return EXIT_FAILURE;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak memory of the process: %ld MiB\n", usage.ru_maxrss / 1024);
    return EXIT_SUCCESS;
}

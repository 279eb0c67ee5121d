/* char_rnn: trains a character-level recurrent network by replaying recorded graphs.
 *
 * Read model.c for the arithmetic, then trainer.c for how it is recorded. This file is the loop around them.
 */
#include "trainer.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { EVALUATE_EVERY = 100, SAMPLE_EVERY = 500, SAMPLE_BYTES = 10 * SAMPLED };

typedef struct results {
    double first_loss, last_loss, held_out_loss;
    double seconds; /* In training steps alone, with tracing and recording. */
    unsigned char sample[SAMPLE_BYTES];
    uint64_t checksum;
    gtree_statistics statistics;
} results;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* One line, redrawn in place and short enough for any terminal. */
static void show_progress(const results *found, int64_t done, int64_t steps, double loss) {
    fprintf(stderr, "\r\033[K%" PRId64 "/%" PRId64 "  loss %.3f", done, steps, loss);
    if (done >= EVALUATE_EVERY) fprintf(stderr, "  held out %.3f  ", found->held_out_loss);
    if (done >= SAMPLE_EVERY) text_print(stderr, found->sample, SAMPLED, ' ');
}

static gtree_status train(trainer *run, int64_t steps, bool progress, results *found) {
    const int64_t last_tenth = (steps + 9) / 10;
    double shown = 0;
    for (int64_t done = 1; done <= steps; done++) {
        double loss;
        const double start = now();
        GTREE_TRY(trainer_train(run, done - 1, steps, &loss));
        found->seconds += now() - start;
        if (!isfinite(loss))
            return gtree_fail(GTREE_HOST_ERROR, "the loss is %g at step %" PRId64 "; try another seed", loss,
                              done);
        if (done == 1) found->first_loss = loss;
        if (done > steps - last_tenth) found->last_loss += loss / (double)last_tenth;
        if (done % EVALUATE_EVERY == 0 || done == steps)
            GTREE_TRY(trainer_evaluate(run, &found->held_out_loss));
        if (done % SAMPLE_EVERY == 0 && done < steps) GTREE_TRY(trainer_sample(run, found->sample, SAMPLED));
        if (progress && start - shown > 0.1) {
            show_progress(found, done, steps, loss);
            shown = start;
        }
    }
    GTREE_TRY(trainer_sample(run, found->sample, SAMPLE_BYTES));
    GTREE_TRY(trainer_checksum(run, &found->checksum));
    return gtree_stream_statistics(run->stream, NULL, &found->statistics);
}

static void print_json(const options *chosen, const results *found) {
    const gtree_statistics *counts = &found->statistics;
    printf("{\"first_loss\": %.6f, \"last_loss\": %.6f, \"held_out_loss\": %.6f, \"steps_per_second\": %.1f, "
           "\"recordings\": %" PRIu64 ", \"replays\": %" PRIu64 ", \"pool_bytes\": %" PRIu64
           ", \"weights_checksum\": \"%016" PRIx64 "\"}\n",
           found->first_loss, found->last_loss, found->held_out_loss, (double)chosen->steps / found->seconds,
           counts->recordings, counts->replays, counts->pool_bytes, found->checksum);
}

static void print_report(const options *chosen, const results *found) {
    const gtree_statistics *counts = &found->statistics;
    text_print(stdout, found->sample, SAMPLE_BYTES, '\n');
    printf("\n\nloss %.3f -> %.3f, held out %.3f\n", found->first_loss, found->last_loss,
           found->held_out_loss);
    printf("%s, %s: %.1f steps a second, %" PRIu64 " recordings, %" PRIu64 " replays, %" PRIu64
           " bytes of pool\n",
           chosen->device, options_mode_names[chosen->mode], (double)chosen->steps / found->seconds,
           counts->recordings, counts->replays, counts->pool_bytes);
}

static gtree_status run_program(const options *chosen, corpus *text, trainer *run) {
    results found = {.statistics = {GTREE_SIZED(gtree_statistics)}};
    const bool progress = isatty(STDERR_FILENO);
    GTREE_TRY(text_load(chosen->path, text));
    GTREE_TRY(trainer_create(chosen, text, run));
    const gtree_status status = train(run, chosen->steps, progress, &found);
    if (progress) fputs("\r\033[K", stderr);
    GTREE_TRY(status);
    (chosen->json ? print_json : print_report)(chosen, &found);
    return fflush(stdout) == 0 ? GTREE_OK : gtree_fail(GTREE_HOST_ERROR, "cannot write the results");
}

static int complain(int exit_code) {
    const char *message = gtree_error_message();
    fputs("char_rnn: ", stderr);
    text_print(stderr, message, strlen(message), ' ');
    fputc('\n', stderr);
    return exit_code;
}

int main(int count, char **words) {
    options chosen;
    corpus text = {0};
    trainer run = {0};
    setlocale(LC_CTYPE, "");
    if (options_parse(count, words, &chosen) != GTREE_OK) return complain(2);
    if (chosen.help) return fputs(options_usage, stdout) < 0;
    const int exit_code = run_program(&chosen, &text, &run) == GTREE_OK ? 0 : complain(1);
    trainer_destroy(&run);
    text_destroy(&text);
    return exit_code;
}

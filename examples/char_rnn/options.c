/* The command line. */
#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) gtree_fail(GTREE_INVALID_ARGUMENT, __VA_ARGS__)

const char options_usage[] =
    "usage: char_rnn [OPTION]... FILE\n"
    "Trains a small recurrent network on FILE, and prints text in its style.\n\n"
    "  --device D  such as cpu or cuda:0; `graphtree devices` lists them (default cpu)\n"
    "  --mode M    eager, replay or lazy (default replay)\n"
    "  --steps N   training steps (default 2000)\n"
    "  --seed S    for the first weights and the samples (default 1)\n"
    "  --json      print one object of results instead\n";

const char *const options_mode_names[MODES] = {"eager", "replay", "lazy"};

static gtree_status parse_number(const char *flag, const char *word, uint64_t least, uint64_t most,
                                 uint64_t *value) {
    char *end;
    errno = 0;
    *value = strtoull(word, &end, 10);
    if (*word >= '0' && *word <= '9' && !*end && !errno && *value >= least && *value <= most) return GTREE_OK;
    return REFUSE("%s is '%s'; give a whole number from %" PRIu64 " to %" PRIu64, flag, word, least, most);
}

static gtree_status parse_mode(const char *word, run_mode *mode) {
    for (*mode = 0; *mode < MODES; ++*mode)
        if (strcmp(word, options_mode_names[*mode]) == 0) return GTREE_OK;
    return REFUSE("--mode is '%s'; give eager, replay or lazy", word);
}

gtree_status options_parse(int count, char **words, options *chosen) {
    enum { DEVICE = 256, MODE, STEPS, SEED, JSON, HELP };
    static const struct option flags[] = {
        {"device", required_argument, NULL, DEVICE},
        {"mode", required_argument, NULL, MODE},
        {"steps", required_argument, NULL, STEPS},
        {"seed", required_argument, NULL, SEED},
        {"json", no_argument, NULL, JSON},
        {"help", no_argument, NULL, HELP},
        {0},
    };
    uint64_t steps = 2000;
    *chosen = (options){.device = "cpu", .mode = REPLAY, .seed = 1};
    for (int flag; (flag = getopt_long(count, words, ":h", flags, NULL)) != -1;) {
        switch (flag) {
        case DEVICE: chosen->device = optarg; break;
        case MODE: GTREE_TRY(parse_mode(optarg, &chosen->mode)); break;
        case STEPS: GTREE_TRY(parse_number("--steps", optarg, 1, INT32_MAX, &steps)); break;
        case SEED: GTREE_TRY(parse_number("--seed", optarg, 0, UINT64_MAX, &chosen->seed)); break;
        case JSON: chosen->json = true; break;
        case 'h':
        case HELP: chosen->help = true; return GTREE_OK;
        case ':': return REFUSE("%s needs a value; see --help", words[optind - 1]);
        default:
            if (optopt && optopt < DEVICE) return REFUSE("unknown option -%c; see --help", optopt);
            return REFUSE("unknown option %s; see --help", words[optind - 1]);
        }
    }
    if (count - optind != 1)
        return REFUSE("%d files were given; give one text file, or see --help", count - optind);
    chosen->path = words[optind];
    chosen->steps = (int64_t)steps;
    return GTREE_OK;
}

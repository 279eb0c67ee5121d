/* The command line. */
#ifndef CHAR_RNN_OPTIONS_H
#define CHAR_RNN_OPTIONS_H

#include <graphtree/status.h>

typedef enum run_mode { EAGER, REPLAY, LAZY, MODES } run_mode;

typedef struct options {
    const char *device;
    const char *path;
    run_mode mode;
    int64_t steps;
    uint64_t seed;
    bool json;
    bool help;
} options;

extern const char options_usage[];
extern const char *const options_mode_names[MODES];

gtree_status options_parse(int count, char **words, options *chosen);

#endif

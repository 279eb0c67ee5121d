/* The `graphtree` command: finds the subcommand and runs it. */
#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef GRAPHTREE_HAS_CSV
int command_plan(int argc, char **argv) {
    (void)argc;
    (void)argv;
    fputs("graphtree plan: this build has no libcsv; install it (Debian: libcsv-dev) and build again\n",
          stderr);
    return EXIT_FAILURE;
}
#endif

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"devices", command_devices, "list the devices, and say why any is unavailable"},
    {"check", command_check, "test a backend against the plugin contract"},
    {"plan", command_plan, "give each buffer of a CSV file an offset"},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_usage(FILE *out) {
    fputs("Usage: graphtree COMMAND [ARGUMENT...]\n       graphtree --help | --version\n\nCommands:\n", out);
    for (int i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].purpose);
    fputs("\n`graphtree COMMAND --help` describes one command.\n", out);
}

static int dispatch(int argc, char **argv) {
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[0], "--version")) {
        puts("graphtree " GRAPHTREE_VERSION);
        return EXIT_SUCCESS;
    }
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (!strcmp(argv[0], commands[i].name)) return commands[i].run(argc, argv);
    fprintf(stderr, "graphtree: there is no command '%s'; `graphtree --help` lists them\n", argv[0]);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    perror("graphtree: cannot write to standard output");
    return EXIT_FAILURE;
}

/* The subcommands of `graphtree`. Each gets the arguments from its own name on, and returns the exit
 * status: 0, EXIT_FAILURE or EXIT_USAGE. */
#ifndef GTREE_TOOLS_COMMANDS_H
#define GTREE_TOOLS_COMMANDS_H

enum { EXIT_USAGE = 2 };

int command_check(int argc, char **argv);
int command_devices(int argc, char **argv);
int command_plan(int argc, char **argv);

#endif

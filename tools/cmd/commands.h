/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The subcommands. argv[0] is the subcommand's name. Each returns the exit
 * status, or a negative errno for a failure that it has reported.
 */
#ifndef CMD_COMMANDS_H
#define CMD_COMMANDS_H

#define EXIT_SLEEPPROF_FAILED 125

int cmd_profile(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_inject(int argc, char **argv);
int cmd_record(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_top(int argc, char **argv);

#endif

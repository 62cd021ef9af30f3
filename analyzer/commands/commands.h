/* Each takes the command's own words, with its name in argv[0], and gives the exit status. */
#pragma once

enum {
    EXIT_NOTHING_WRONG = 0,
    EXIT_SOMETHING_WRONG = 1,
    EXIT_BAD_INPUT = 2,
};

int command_run(int argc, char **argv);
int command_report(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_clean(int argc, char **argv);

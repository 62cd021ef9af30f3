#pragma once

/* Call it when getopt_long has just returned `option` as ':' or '?'. */
void complain_of_option(const char *command, int option, char **argv);

/* The words of a trace: reading a command, and collecting the output that it gives. */
#ifndef TEXT_H
#define TEXT_H

#include "tines.h"

#define MAX_LINE 4096

/* Stop the program because the trace, or the node, did something that no trace may. */
void give_up(const char *why) __attribute__((noreturn));

void start_command(char *line);
const char *word(void);

/* TINES_NONE for "-". */
uint64_t number(void);

/* Decoded in place, so it lasts as long as the line. */
tines_bytes octets(void);
tines_id id_word(void);

/* Start a line of output with this word. The others add a word to it. */
void say(const char *first_word);
void say_word(const char *text);
void say_number(uint64_t value);
void say_option(bool given, uint64_t value);
void say_octets(const void *bytes, size_t size);
void say_id(const tines_id *id);

/* Everything said since the command started, with a newline before each line. */
const char *output(void);

/* Each returns false for a command that is not its own. */
bool run_node_command(const char *name);
bool run_codec_command(const char *name);

#endif

/* Reading any file as a sequence of symbols, and printing any bytes safely. */
#ifndef CHAR_RNN_TEXT_H
#define CHAR_RNN_TEXT_H

#include <graphtree/status.h>

#include <stdio.h>

enum { BYTE_VALUES = 256 };

/* Never empty. Reading wraps round at its end. */
typedef struct passage {
    const unsigned char *symbols;
    size_t size;
} passage;

/* A symbol is a byte's place among the byte values that occur in the file. */
typedef struct corpus {
    unsigned char *symbols;
    passage training, held_out; /* A file too short to split is both. */
    int alphabet;
    int commonest; /* The symbol that a sample starts from. In English it is the space. */
    unsigned char byte_of[BYTE_VALUES];
} corpus;

/* `text` starts zeroed. On failure too, text_destroy frees what was read. */
gtree_status text_load(const char *path, corpus *text);
void text_destroy(corpus *text);

/* Prints what the locale calls printable, `newline` for a line feed, and '?' for anything else. */
void text_print(FILE *file, const void *bytes, size_t size, char newline);

#endif

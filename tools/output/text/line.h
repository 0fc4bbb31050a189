/* SPDX-License-Identifier: GPL-2.0 */
/* Text for a terminal: lines that know their width and their colours. */
#ifndef OUTPUT_TEXT_LINE_H
#define OUTPUT_TEXT_LINE_H

#include "output/family.h"
#include "output/label.h"

/* Below INK_PLAIN, an ink is an enum family. */
enum ink {
	INK_PLAIN = FAMILY_COUNT,
	INK_STRONG,
	INK_FAINT,
	INK_COUNT,
};

/* One of the eight colours of every terminal, or -1 for the default. */
int ink_colour(int ink);

/* What a tree is drawn with. Those of the branches are equally wide. */
struct glyphs {
	const char *branch, *last_branch, *trunk, *gap;
	const char *arrow, *ellipsis, *plus_minus, *rule;
	/* One cell of a bar, by eighths; an empty one is a space. */
	const char *bar[9];
};

struct screen {
	unsigned int columns;
	unsigned int rows; /* 0 for a file or a pipe */
	bool colour;
	const struct glyphs *glyphs;
};

/* By the terminal if out is one, $COLUMNS, $LINES, $NO_COLOR and the locale. */
struct screen screen_of(FILE *out);

#define LINE_BYTES 2048

/* All zeroes is the empty line. What does not fit is dropped. */
struct line {
	size_t size;
	unsigned int columns;
	char text[LINE_BYTES];
	uint8_t inks[LINE_BYTES]; /* of each byte */
};

/* Of text that has been through text_sanitize(), as a label has. */
unsigned int text_columns(const char *text);
/* The number of its bytes that fit into *columns, which is counted down. */
size_t text_fitting(const char *text, unsigned int *columns);

/* Cuts the label to a width, with an ellipsis if anything is lost. */
struct label label_fit(struct label label, unsigned int columns,
		       const struct glyphs *glyphs);

/* The same from its middle, as a path or a C++ name says most at its end. */
struct label label_squeeze(struct label label, unsigned int columns,
			   const struct glyphs *glyphs);

/* The text is made safe. */
__printf(3, 4) void line_add(struct line *line, int ink, const char *format,
			     ...);
/* At the right of a field of this width. */
void line_add_right(struct line *line, int ink, unsigned int columns,
		    const char *text);
/* Filled to a share, 0 to 1, of this width. */
void line_add_bar(struct line *line, int ink, unsigned int columns,
		  double share, const struct glyphs *glyphs);
void line_pad_to(struct line *line, unsigned int column);
void line_cut(struct line *line, unsigned int columns);

/* The number of bytes from start on that have the same ink. */
size_t line_run(const struct line *line, size_t start);

/* Adds the newline, and empties the line. */
void line_print(struct line *line, FILE *out, const struct screen *screen);

/* Wraps at spaces. */
void paragraph_print(const char *text, int ink, FILE *out,
		     const struct screen *screen);

/* How many bytes of the text, up to a space if it can be, fit on one line. */
size_t paragraph_line(const char *text, unsigned int columns);

#endif

// SPDX-License-Identifier: GPL-2.0
#include "output/text/line.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/text.h"

/* For a file or a pipe. */
#define DEFAULT_COLUMNS 100
#define FEWEST_COLUMNS 50
#define MOST_COLUMNS 400

static const struct glyphs unicode_glyphs = {
	.branch = "├ ",
	.last_branch = "└ ",
	.trunk = "│ ",
	.gap = "  ",
	.arrow = " → ",
	.ellipsis = "…",
	.plus_minus = "±",
	.rule = "─",
	.bar = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" },
};

static const struct glyphs ascii_glyphs = {
	.branch = "|- ",
	.last_branch = "`- ",
	.trunk = "|  ",
	.gap = "   ",
	.arrow = " > ",
	.ellipsis = "...",
	.plus_minus = "+-",
	.rule = "-",
	.bar = { " ", " ", " ", " ", "#", "#", "#", "#", "#" },
};

int ink_colour(int ink)
{
	enum {
		RED = 1,
		GREEN,
		YELLOW,
		BLUE,
		MAGENTA,
		CYAN
	};
	static const int colours[INK_COUNT] = {
		[FAMILY_LOCK] = RED,	  [FAMILY_THREAD] = MAGENTA,
		[FAMILY_IO] = BLUE,	  [FAMILY_DISK] = YELLOW,
		[FAMILY_TIMER] = CYAN,	  [FAMILY_CPU] = GREEN,
		[FAMILY_PREEMPTED] = RED,
	};

	return colours[ink] ?: -1;
}

static unsigned int size_from(const char *variable, unsigned int terminal,
			      unsigned int fallback)
{
	const char *text = getenv(variable);
	long asked = text ? strtol(text, NULL, 10) : 0;

	return asked > 0 ? MIN(asked, USHRT_MAX) : terminal ?: fallback;
}

struct screen screen_of(FILE *out)
{
	const char *no_colour = getenv("NO_COLOR"), *type = getenv("TERM");
	struct winsize size = {};
	bool terminal = !ioctl(fileno(out), TIOCGWINSZ, &size);
	unsigned int columns =
		size_from("COLUMNS", size.ws_col, DEFAULT_COLUMNS);

	setlocale(LC_CTYPE, "");
	return (struct screen){
		.columns = MAX(MIN(columns, MOST_COLUMNS), FEWEST_COLUMNS),
		.rows = size_from("LINES", size.ws_row, 0),
		.colour = terminal && !(no_colour && *no_colour) && type &&
			  strcmp(type, "dumb") != 0,
		.glyphs = !strcmp(nl_langinfo(CODESET), "UTF-8") ?
				  &unicode_glyphs :
				  &ascii_glyphs,
	};
}

size_t text_fitting(const char *text, unsigned int *columns)
{
	size_t size = 0;

	while (text[size]) {
		uint32_t code;
		size_t length = text_decode(text + size, &code) ?: 1;
		/* A character that the locale does not know gives -1. */
		unsigned int width = abs(wcwidth((wchar_t)code));

		if (width > *columns)
			break;
		*columns -= width;
		size += length;
	}
	return size;
}

unsigned int text_columns(const char *text)
{
	unsigned int left = UINT_MAX;

	text_fitting(text, &left);
	return UINT_MAX - left;
}

struct label label_fit(struct label label, unsigned int columns,
		       const struct glyphs *glyphs)
{
	if (text_columns(label.text) <= columns)
		return label;
	columns -= MIN(columns, text_columns(glyphs->ellipsis));
	label.text[text_fitting(label.text, &columns)] = '\0';
	label_append(&label, "%s", glyphs->ellipsis);
	return label;
}

struct label label_squeeze(struct label label, unsigned int columns,
			   const struct glyphs *glyphs)
{
	unsigned int width = text_columns(label.text), tail = columns / 2;
	unsigned int before_tail = width - tail;
	struct label squeezed;
	size_t skipped;

	if (width <= columns)
		return label;
	skipped = text_fitting(label.text, &before_tail);
	/* A wide character may straddle the start of the tail. */
	squeezed = label_fit(label, columns - MIN(columns, tail + before_tail),
			     glyphs);
	label_append(&squeezed, "%s", label.text + skipped);
	return squeezed;
}

void line_add(struct line *line, int ink, const char *format, ...)
{
	char *end = line->text + line->size;
	va_list arguments;
	size_t size;

	va_start(arguments, format);
	vsnprintf(end, LINE_BYTES - line->size, format, arguments);
	va_end(arguments);
	text_sanitize(end);
	size = strlen(end);
	memset(line->inks + line->size, ink, size);
	line->size += size;
	line->columns += text_columns(end);
}

void line_pad_to(struct line *line, unsigned int column)
{
	if (column > line->columns)
		line_add(line, INK_PLAIN, "%*s", (int)(column - line->columns),
			 "");
}

void line_cut(struct line *line, unsigned int columns)
{
	if (line->columns <= columns)
		return;
	line->columns = columns;
	line->size = text_fitting(line->text, &columns);
	line->columns -= columns;
}

void line_add_right(struct line *line, int ink, unsigned int columns,
		    const char *text)
{
	/* Too wide a figure pushes the rest along, but never touches another. */
	unsigned int used = MIN(text_columns(text), columns - 1);

	line_pad_to(line, line->columns + columns - used);
	line_add(line, ink, "%s", text);
}

void line_add_bar(struct line *line, int ink, unsigned int columns,
		  double share, const struct glyphs *glyphs)
{
	long eighths = lround(MIN(share, 1) * columns * 8);

	for (unsigned int i = 0; i < columns; i++, eighths -= 8)
		line_add(line, ink, "%s", glyphs->bar[MAX(MIN(eighths, 8), 0)]);
}

size_t line_run(const struct line *line, size_t start)
{
	size_t end = start;

	while (end < line->size && line->inks[end] == line->inks[start])
		end++;
	return end - start;
}

static void put_inked(FILE *out, int ink, const char *text, size_t size)
{
	int code = ink == INK_STRONG	? 1 :
		   ink == INK_FAINT	? 2 :
		   ink_colour(ink) >= 0 ? 30 + ink_colour(ink) :
					  0;

	if (code)
		fprintf(out, "\033[%dm%.*s\033[0m", code, (int)size, text);
	else
		fwrite(text, 1, size, out);
}

void line_print(struct line *line, FILE *out, const struct screen *screen)
{
	while (line->size && line->text[line->size - 1] == ' ')
		line->size--;
	for (size_t at = 0, size; at < line->size; at += size) {
		size = line_run(line, at);
		put_inked(out, screen->colour ? line->inks[at] : INK_PLAIN,
			  line->text + at, size);
	}
	fputc('\n', out);
	line->size = line->columns = 0;
}

size_t paragraph_line(const char *text, unsigned int columns)
{
	size_t size = text_fitting(text, &columns);
	const char *space = memrchr(text, ' ', size + 1);

	return text[size] && space && space > text ? (size_t)(space - text) :
						     size;
}

void paragraph_print(const char *text, int ink, FILE *out,
		     const struct screen *screen)
{
	struct label label = label_printf("%s", text);
	struct line line = {};

	for (const char *rest = label.text; *rest; rest += strspn(rest, " ")) {
		size_t size = paragraph_line(rest, screen->columns);

		line_add(&line, ink, "%.*s", (int)size, rest);
		line_print(&line, out, screen);
		rest += size;
	}
}

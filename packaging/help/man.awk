# SPDX-License-Identifier: GPL-2.0
# Writes a page for each command into folder. The main one ends with extra.

function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/\n[.']/, "\n\\&.", text)
	sub(/\n+$/, "", text)
	gsub(/\n\n/, "\n.PP\n", text)
	return "\\&" text
}

function page_name(c) {
	return "sleepprof" (c ? "-" name[c] : "")
}

function write_options(c,    o, label) {
	print ".SH OPTIONS" >page
	for (o = 1; o <= options[c]; o++) {
		if (group[c, o] != group[c, o - 1])
			print ".SS " escape(group[c, o]) >page
		label = flags[c, o]
		sub(/ /, ", ", label)
		print ".TP\n\\fB" escape(label) "\\fR \\fI" \
			escape(argument[c, o]) "\\fR" >page
		print escape(help[c, o]) >page
	}
}

function write_main_sections(    c, line) {
	print ".SH COMMANDS" >page
	for (c = 1; c <= last; c++)
		print ".TP\n.BR " escape(page_name(c)) " (1)\n" \
			escape(headline(c)) >page
	while ((getline line <extra) > 0)
		print line >page
}

END {
	for (c = 0; c <= last; c++) {
		page = folder "/" page_name(c) ".1"
		print ".TH " toupper(page_name(c)) " 1 \"\" \"" version "\"" >page
		print ".SH NAME\n" page_name(c) " \\- " escape(headline(c)) >page
		print ".SH SYNOPSIS\n.nf\n" escape(synopsis[c]) "\n.fi" >page
		print ".SH DESCRIPTION\n" escape(summary[c]) >page
		write_options(c)
		if (c)
			print ".SH SEE ALSO\n.BR sleepprof (1)" >page
		else
			write_main_sections()
		close(page)
	}
}

# SPDX-License-Identifier: GPL-2.0
# Prints zsh's completion function.

function quote(text) {
	gsub(/'/, "'\"'\"'", text)
	return "'" text "'"
}

function escape(text) {
	gsub(/\[|\]|:/, "\\\\&", text)
	return text
}

function action(c, o) {
	if (is_path(c, o))
		return "_files"
	if (argument[c, o] ~ /^PID/)
		return "_sequence _pids"
	return choices[c, o] == "" ? " " : "(" choices[c, o] ")"
}

function print_arguments(c,    o, i, spellings, spec) {
	print "\t_arguments -s -S \\"
	for (o = 1; o <= options[c]; o++) {
		for (i = split(flags[c, o], spellings, " "); i; i--) {
			spec = spellings[i]
			if (argument[c, o] != "")
				spec = spec (spec ~ /^--/ ? "=" : "+")
			spec = spec "[" escape(help[c, o]) "]"
			if (argument[c, o] != "")
				spec = spec ":" escape(argument[c, o]) ":" action(c, o)
			print "\t\t" quote(spec) " \\"
		}
	}
	if (takes_command[c])
		print "\t\t'(-)1:command:_command_names -e' '*::argument:_normal'"
	else
		print "\t\t'*:file:_files'"
}

END {
	print "#compdef sleepprof\n\nlocal -a subcommands=("
	for (c = 1; c <= last; c++)
		print "\t" quote(name[c] ":" headline(c))
	print ")\n\nif (( CURRENT == 2 )); then"
	print "\t_describe subcommand subcommands && return\nfi\n"
	print "case $words[2] in"
	for (c = 1; c <= last; c++) {
		print name[c] ")\n\tshift words\n\t(( CURRENT-- ))"
		print_arguments(c)
		print "\t;;"
	}
	print "*)"
	print_arguments(0)
	print "\t;;\nesac"
}

# SPDX-License-Identifier: GPL-2.0
#
# Reads the main --help, then each subcommand's after a line "@ NAME".
#
# Command c, from 0 (the main one) to last, has name[c], synopsis[c],
# summary[c], takes_command[c] and options[c] options. Its option o has
# group, flags ("-o --output"), argument, help and choices, indexed [c, o].

BEGIN { last = 0 }

/^@ / { name[++last] = $2; paragraph = 0; title = ""; next }
/^Usage:$/ { next }
/^$/ && !paragraph++ { next }

!paragraph {
	synopsis[last] = synopsis[last] substr($0, 3) "\n"
	if (/COMMAND/)
		takes_command[last] = 1
	next
}

/^[A-Z][^.]*:$/ { title = substr($0, 1, length - 1); next }

title != "" && /^  (    -)?-/ { option_start(); next }
title != "" && /^        / { sub(/^ +/, ""); option_describe($0); next }
title == "" { summary[last] = summary[last] $0 "\n" }

function option_start(    label, words, count, i, gap) {
	sub(/^ +/, "")
	gap = index($0 "  ", "  ")
	label = substr($0, 1, gap - 1)
	sub(/, /, " ", label)
	current = last SUBSEP (++options[last])
	group[current] = title
	count = split(label, words, " ")
	for (i = 1; i <= count; i++)
		if (words[i] ~ /^-/)
			flags[current] = flags[current] (i > 1 ? " " : "") words[i]
		else
			argument[current] = words[i]
	$0 = substr($0, gap)
	sub(/^ +/, "")
	option_describe($0)
}

# The choices are a help that is only "a, b or c", remarks aside.
function option_describe(text) {
	help[current] = text
	gsub(/ \([^)]*\)/, "", text)
	sub(/ for .*/, "", text)
	if (argument[current] == "" || text !~ /^[a-z]+((,|,? or) [a-z]+)+$/)
		return
	gsub(/,? or |, /, " ", text)
	choices[current] = text
}

function is_path(c, o) {
	return argument[c, o] ~ /^(FILE|PATH|DIR|FOLDER|RECORDING)/
}

# The first sentence of a summary, to stand in a list.
function headline(c,    text) {
	text = summary[c]
	gsub(/\n/, " ", text)
	sub(/[.:] .*/, "", text)
	return tolower(substr(text, 1, 1)) substr(text, 2)
}

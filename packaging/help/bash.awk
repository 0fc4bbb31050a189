# SPDX-License-Identifier: GPL-2.0
# Prints the tables that complete.bash reads. The main command's key is "-".

function entry(key, value) {
	print "\t[\"" key "\"]=\"" value "\""
}

function key(c) {
	return c ? name[c] : "-"
}

END {
	print "declare -gA _sleepprof_options=("
	for (c = 0; c <= last; c++) {
		all = ""
		for (o = 1; o <= options[c]; o++)
			all = all " " flags[c, o]
		entry(key(c), all)
	}
	print ")\ndeclare -gA _sleepprof_values=("
	for (c = 0; c <= last; c++) {
		entry(key(c), takes_command[c] ? "COMMAND" : "FILE")
		for (o = 1; o <= options[c]; o++) {
			if (argument[c, o] == "")
				continue
			for (i = split(flags[c, o], spellings, " "); i; i--)
				entry(key(c) " " spellings[i],
				      is_path(c, o) ? "FILE" : choices[c, o])
		}
	}
	print ")"
}

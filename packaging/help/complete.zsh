#compdef sleepprof
# SPDX-License-Identifier: GPL-2.0
# zsh completion for sleepprof, which is asked for its options.

local name flag argument values help action MATCH MBEGIN MEND
local -a tool=(${${(Q)words[1]}/#\~\//$HOME/}) subcommands described specs

subcommands=($($tool --list-cmds 2>/dev/null)) || return
if (( CURRENT == 2 )); then
	for name in $subcommands; do
		$tool $name --list-opts | IFS=$'\t' read -r flag argument values help
		described+=("$name:$help")
	done
	_describe subcommand described && return
elif (( $subcommands[(Ie)$words[2]] )); then
	# Any other first word is a program, which the tool would run.
	tool+=($words[2])
	shift words
	(( CURRENT-- ))
fi

$tool --list-opts | while IFS=$'\t' read -r flag argument values help; do
	help=${help//(#m)[][:]/\\$MATCH}
	case $flag:$argument in
	--:COMMAND)
		specs+=('(-)1:command:_command_names -e' '*::argument:_normal')
		continue
		;;
	--:*) specs+=('*:file:_files'); continue ;;
	*:-) specs+=("${flag}[$help]"); continue ;;
	*:(FILE|PATH|DIR|FOLDER|RECORDING)*) action=_files ;;
	*:PID*) action='_sequence _pids' ;;
	*) [[ $values == - ]] && action=' ' || action="($values)" ;;
	esac
	[[ $flag == --* ]] && flag+='=' || flag+='+'
	specs+=("${flag}[$help]:${argument//:/\\:}:$action")
done
_arguments -s -S $specs

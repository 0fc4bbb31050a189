# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2154 # bash.awk writes the tables ahead of this

# Offers FILE, COMMAND or a list of words, for the word in $2.
_sleepprof_offer() {
	case $1 in
	FILE)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$2")
		;;
	COMMAND) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
	*) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2") ;;
	esac
}

# From word $1 on, the line is the profiled command's.
_sleepprof_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif (($1 == COMP_CWORD)); then
		_sleepprof_offer COMMAND "${COMP_WORDS[COMP_CWORD]}"
	else
		_sleepprof_offer FILE "${COMP_WORDS[COMP_CWORD]}"
	fi
}

_sleepprof() {
	local word=${COMP_WORDS[COMP_CWORD]} command=- i=1 option operand

	if ((COMP_CWORD > 1)) && [[ ${_sleepprof_options[${COMP_WORDS[1]}]-} ]]; then
		command=${COMP_WORDS[i++]}
	fi
	operand=${_sleepprof_values[$command]}
	for ((; i < COMP_CWORD; i++)); do
		option=${COMP_WORDS[i]}
		if [[ ${_sleepprof_values[$command $option]+set} ]]; then
			# bash splits --format=json into three words.
			[[ ${COMP_WORDS[++i]} == = ]] && ((i++))
			((i < COMP_CWORD)) && continue
			_sleepprof_offer "${_sleepprof_values[$command $option]}" "${word#=}"
			return
		elif [[ $operand == COMMAND && $option == -- ]]; then
			_sleepprof_command $((i + 1))
			return
		elif [[ $operand == COMMAND && $option != -* ]]; then
			_sleepprof_command "$i"
			return
		fi
	done

	if [[ $word == -* ]]; then
		_sleepprof_offer "${_sleepprof_options[$command]}" "$word"
	elif ((COMP_CWORD == 1)) && [[ $word != */* ]]; then
		# Subcommands first: a program of the same name needs "--".
		option=" ${!_sleepprof_options[*]} "
		_sleepprof_offer "${option/ - / }" "$word"
		((${#COMPREPLY[@]})) || _sleepprof_command 1
	elif [[ $operand == COMMAND ]]; then
		_sleepprof_command "$COMP_CWORD"
	else
		_sleepprof_offer FILE "$word"
	fi
}

complete -F _sleepprof sleepprof

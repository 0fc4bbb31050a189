# SPDX-License-Identifier: GPL-2.0
# bash completion for sleepprof, which is asked for its options.

# Offers what suits the argument named $1, or the values in $3, for the word $2.
_sleepprof_offer() {
	case $1 in
	FILE* | PATH* | DIR* | FOLDER* | RECORDING*)
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$2")
		;;
	COMMAND) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
	*) mapfile -t COMPREPLY < <(compgen -W "${3-}" -- "$2") ;;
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
	local word=${COMP_WORDS[COMP_CWORD]} i=1 subcommands option argument list
	local operand flags=
	local -a tool=("${COMP_WORDS[0]/#\~\//$HOME/}")
	local -A arguments=() values=()

	subcommands=$("${tool[@]}" --list-cmds 2>/dev/null) || return
	# Any other first word is a program, which the tool would run.
	for option in $subcommands; do
		if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} == "$option" ]]; then
			tool+=("${COMP_WORDS[i++]}")
		fi
	done
	while IFS=$'\t' read -r option argument list _; do
		if [[ $option == -- ]]; then
			operand=$argument
			continue
		fi
		flags+=" $option"
		[[ $argument == - ]] || arguments[$option]=$argument
		[[ $list == - ]] || values[$option]=$list
	done < <("${tool[@]}" --list-opts)

	for ((; i < COMP_CWORD; i++)); do
		option=${COMP_WORDS[i]}
		if [[ $option == -* && ${arguments[$option]-} ]]; then
			# bash splits --format=json into three words.
			[[ ${COMP_WORDS[++i]} == = ]] && ((i++))
			((i < COMP_CWORD)) && continue
			_sleepprof_offer "${arguments[$option]}" "${word#=}" "${values[$option]-}"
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
		_sleepprof_offer OPTION "$word" "$flags"
	elif ((COMP_CWORD == 1)) && [[ $word != */* ]]; then
		# Subcommands first: a program of the same name needs "--".
		_sleepprof_offer SUBCOMMAND "$word" "$subcommands"
		((${#COMPREPLY[@]})) || _sleepprof_command 1
	elif [[ $operand == COMMAND ]]; then
		_sleepprof_command "$COMP_CWORD"
	else
		_sleepprof_offer FILE "$word"
	fi
}

complete -F _sleepprof sleepprof

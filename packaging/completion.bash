# Completion for heaptop(1). Subcommands and options come from --help, so they are never stale.

_heaptop() {
	# shellcheck disable=SC2034 # _init_completion sets all of these
	local cur prev words cword split i choices
	_init_completion -s || return

	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	case $prev in
	-p | --pid) _pids; return ;;
	--comm | --exclude) _pnames -s; return ;;
	--cgroup) _filedir -d; return ;;
	-o | --output) _filedir; return ;;
	--format) choices='text json prometheus' ;;
	--labels) choices='pid thread pid,thread' ;;
	*)
		if [[ $cur == -* ]]; then
			local subcommand=top
			[[ ${words[1]} == -* ]] || subcommand=${words[1]}
			choices=$("$1" "$subcommand" --help 2>/dev/null |
				sed -n 's/^\(-.,\|   \) \(--[a-z.-]*\).*/\2/p')
		elif ((cword == 1)); then
			choices=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _heaptop heaptop

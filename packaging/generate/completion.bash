# shellcheck shell=bash
# Completion for longhaul. The build appends the tables: _longhaul_commands, _longhaul_options and _longhaul_values.

# _longhaul_offer WORD CHOICES, where the choices are words, or one of <file> and <host>.
_longhaul_offer() {
    case $2 in
    '<file>')
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$1")
        ;;
    '<host>') mapfile -t COMPREPLY < <(compgen -A hostname -- "$1") ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$2" -- "$1") ;;
    esac
}

_longhaul() {
    local command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices
    # Bash takes --op=read for three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        choices="$(_longhaul_commands) help --help --version"
    elif choices=$(_longhaul_values "$command $before"); then
        :
    elif [[ $word == -* ]]; then
        choices=$(_longhaul_options "$command")
    else
        choices=$(_longhaul_values "$command")
    fi
    _longhaul_offer "$word" "$choices"
}

complete -F _longhaul longhaul

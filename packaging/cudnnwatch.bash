# Bash completion for cudnnwatch. Commands and options are read from --help, so it fits any version.
# shellcheck shell=bash

# The lines of `PROGRAM [COMMAND] --help` under HEADING, without their descriptions.
_cudnnwatch_section() {
    local heading=$1 program=${2/#\~/$HOME}
    "$program" "${@:3}" --help 2>/dev/null | sed -n "/^$heading:/,/^\$/s/^  \([^ ]\)/\1/p" |
        sed 's/  .*//'
}

_cudnnwatch_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_cudnnwatch_offer_paths() {
    compopt -o filenames 2>/dev/null
    _cudnnwatch_offer "$@"
}

# The rest of the line, from word number START on, is the job's own command.
_cudnnwatch_job() {
    local start=$1
    if declare -F _command_offset >/dev/null; then
        _command_offset "$start"
    elif ((COMP_CWORD == start)); then
        _cudnnwatch_offer_paths -c
    else
        _cudnnwatch_offer_paths -f
    fi
}

_cudnnwatch() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
    local options word value='' i
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        [[ $current == -* ]] && word=Options || word=Commands
        _cudnnwatch_offer -W "$(_cudnnwatch_section "$word" "$program" | tr -d ,)"
        return
    fi

    options=$(_cudnnwatch_section Options "$program" "$command")
    for ((i = 2; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ -n $value ]]; then
            [[ $word == = ]] || value=
        elif [[ $word == --?* && $options =~ "$word "([A-Z|]+) ]]; then
            value=${BASH_REMATCH[1]}
        elif [[ $command == run && $word != -?* ]]; then
            _cudnnwatch_job "$i"
            return
        elif [[ $command == run && $word == -- ]]; then
            _cudnnwatch_job $((i + 1))
            return
        fi
    done

    case $value,$current,$command in
    FILE,*) _cudnnwatch_offer_paths -f ;;
    FOLDER,*) _cudnnwatch_offer_paths -d ;;
    [A-Z]*) ;;
    ,-*) _cudnnwatch_offer -W "$(grep -oE -- '--[a-z-]+' <<<"$options")" ;;
    *,run) _cudnnwatch_job "$COMP_CWORD" ;;
    *,clean) _cudnnwatch_offer_paths -d ;;
    *,attach) _cudnnwatch_offer -W "$(cd /proc && echo [0-9]*)" ;;
    *) _cudnnwatch_offer_paths -f ;;
    esac
}

complete -F _cudnnwatch cudnnwatch

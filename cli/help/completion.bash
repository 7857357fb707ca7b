# Bash completion for kernwatt. `kernwatt --bash-completion` prints it, followed by _kernwatt_commands.
# That maps each command to its operand mode (none, operands or program) and its options. An option
# with a value is followed by "=" and its comma-separated completions, where "/" means file names.

# shellcheck disable=SC2154 # _kernwatt_commands
_kernwatt() {
    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} operand_mode options
    local pending_option='' program_index='' word compgen_options=() i
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${!_kernwatt_commands[*]} help --help --version" -- "$current")
        return
    fi
    read -r operand_mode options <<<"${_kernwatt_commands[${command:-none}]-}"

    # Bash splits words at "=" and ":", so the word after one is still the option's value.
    local last_option=''
    for ((i = 2; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            pending_option=$last_option
        elif [[ $pending_option ]]; then
            pending_option=
        elif [[ $word == -* && $word != -- && " $options" == *" $word="* ]]; then
            pending_option=$word last_option=$word
        elif [[ $operand_mode == program && $word == -- ]]; then
            program_index=$((i + 1)) && break
        elif [[ $operand_mode == program && $word != -* ]]; then
            program_index=$i && break
        fi
    done

    if [[ $program_index ]] && ((program_index < COMP_CWORD)); then
        compopt -o default 2>/dev/null
    elif [[ $pending_option ]]; then
        word=" $options" && word=${word#*" $pending_option="} && word=${word%% *}
        [[ $word != */* ]] || compopt -o default 2>/dev/null
        compgen_options=(-W "${word//[,\/]/ }") current=${current#=}
    elif [[ ! $program_index && ($current == -* || $operand_mode == none) ]]; then
        read -ra compgen_options <<<"$options"
        compgen_options=(-W "${compgen_options[*]%%=*}")
    else
        compopt -o default 2>/dev/null
        [[ $operand_mode != program || $current == */* ]] || compgen_options=(-c)
    fi
    ((${#compgen_options[@]} == 0)) || mapfile -t COMPREPLY < <(compgen "${compgen_options[@]}" -- "$current")
}

complete -F _kernwatt kernwatt

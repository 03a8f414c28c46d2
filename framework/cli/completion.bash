# Completion of `pipeline`, for bash, and for zsh after bashcompinit. Options and types come from the program itself.
# shellcheck shell=bash
_pipeline() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} program=${COMP_WORDS[0]/#\~/$HOME}
  local commands command=run choices=
  commands=$("$program" --help | awk '$1 == "pipeline" { gsub(/[][]/, "", $2); print $2 }')
  grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands" && command=${COMP_WORDS[1]}
  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}

  if [[ $before == --log-level ]]; then
    choices="debug info warning error"
  elif [[ $before == --graph ]]; then
    choices="dot mermaid"
  elif [[ $before == --metrics-host ]]; then
    choices=$(compgen -A hostname)
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help | grep -E '^  -' | cut -c1-24 | grep -oE -- '--[a-z-]+')
  elif ((COMP_CWORD == 1)); then
    choices=$commands
  elif [[ $before != -* && ($command == set || $command == get) ]] && ((COMP_CWORD > 2)); then
    choices=$("$program" get "${COMP_WORDS[2]/#\~/$HOME}" 2>/dev/null | sed -nE 's|^  "([[:alnum:]_./-]+)":.*|\1|p')
  elif [[ $before != -* && ($command == stages || $command == test-plugin) ]]; then
    choices=$("$program" stages 2>/dev/null | cut -d' ' -f1 | grep -xE '[[:alnum:]_-]+')
  fi
  # With no match, the shell offers file names.
  # shellcheck disable=SC2207 # zsh has no mapfile, and these are single words.
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
  # shellcheck disable=SC2207
  ((COMP_CWORD > 1)) || [[ $word == -* ]] || COMPREPLY+=($(compgen -f -- "$word" | grep -E '^[^ ]*\.ya?ml$'))
}
complete -o default -F _pipeline pipeline

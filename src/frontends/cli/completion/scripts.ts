// Each script only hands the words so far to `reins complete-words`, so none goes out of date.
import { EXIT } from '../output/exit.ts'
import { print } from '../output/print.ts'

/** The whole answer, where the shell should complete a file's name by itself. */
export const FILES = ':files'

// Bash splits words at = and :, which model names have, so the line is split here and the answers are cut to fit.
const BASH = `_reins() {
  local line=\${COMP_LINE:0:COMP_POINT} words answer
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=('')
  local word=\${words[\${#words[@]}-1]}
  local before=\${word%"$2"}
  COMPREPLY=()
  while IFS= read -r answer; do
    if [[ $answer == ${FILES} ]]; then
      compopt -o default 2>/dev/null
    else
      answer=\${answer%%$'\\t'*}
      COMPREPLY+=("\${answer#"$before"}")
    fi
  done < <(command reins complete-words -- "\${words[@]:1}" 2>/dev/null)
}
complete -F _reins reins`

const ZSH = `#compdef reins
_reins() {
  local answer
  local -a described
  for answer in \${(f)"$(command reins complete-words -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)"}; do
    if [[ $answer == ${FILES} ]]; then
      compset -P '--*='
      _files
      return
    fi
    described+=("\${\${\${answer%%$'\\t'*}//:/\\\\:}}\${\${answer#*$'\\t'}:+:\${answer#*$'\\t'}}")
  done
  _describe -V reins described
}
if [[ $funcstack[1] == _reins ]]; then _reins "$@"; else compdef _reins reins; fi`

const FISH = `function __reins_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    for answer in (command reins complete-words -- $words[2..] "$word" 2>/dev/null)
        if test "$answer" = ${FILES}
            __fish_complete_path "$word"
        else
            printf '%s\\n' $answer
        end
    end
end
complete -c reins -f -k -a '(__reins_complete)'`

const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH }

/** `reins completion`. */
export async function printScript(shell: keyof typeof SCRIPTS): Promise<number> {
  print(SCRIPTS[shell])
  return EXIT.done
}

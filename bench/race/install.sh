#!/bin/bash
# Usage: install.sh NAME...  (reins, node, pi, dsh, codex, opencode). `reins` is this checkout, packed as for a release.
set -euo pipefail
PEERS=$(realpath -m "${PEERS:-$HOME/.cache/reins-peers}")
checkout=$(realpath "$(dirname "$0")/../..")

enter() { mkdir -p "$PEERS/$1" && cd "$PEERS/$1" && echo '{"private":true}' >package.json; }

export PATH=$PEERS/node/node_modules/.bin:$PATH
for name; do
  enter "$name"
  case $name in
    reins)
      rm -rf node_modules package-lock.json reins-*.tgz
      (cd "$checkout" && npm pack --silent --pack-destination "$PEERS/reins" >/dev/null)
      npm install --silent ./reins-*.tgz
      ;;
    node) npm install node@24 ;;
    pi) npm install --ignore-scripts --save-exact @earendil-works/pi-coding-agent@1.10.0 ;;
    codex) npm install --ignore-scripts --save-exact @openai/codex@0.177.3 ;;
    opencode)
      npm install --ignore-scripts --save-exact opencode-ai@1.19.5
      unshare -rn node node_modules/opencode-ai/postinstall.mjs
      ;;
    dsh)
      # npm takes many minutes to resolve dsh, and dsh boots only on the Cordis versions of its day.
      printf 'nodeLinker: hoisted\nupdateNotifier: false\noverrides:\n' >pnpm-workspace.yaml
      printf "  '@deepseek-ai/%s': %s\n" cordis 4.0.1 cosmokit 1.8.2 schemastery 3.18.1 cordis-plugin-group 1.0.1 \
        cordis-plugin-hmr 1.0.16 cordis-plugin-include 1.0.6 cordis-plugin-loader 1.0.2 cordis-plugin-timer 1.1.3 >>pnpm-workspace.yaml
      npx --yes pnpm@11.7.0 add --ignore-scripts --save-exact @deepseek-ai/dsh@0.1.0-rc.8
      ;;
    *) echo "unknown peer $name" >&2 && exit 2 ;;
  esac
done

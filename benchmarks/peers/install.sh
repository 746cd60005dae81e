#!/bin/sh
# Installs the peers and the last release, once, and this checkout of Reins into the folder $1. $2 is uv.
set -eu
peers=$1 uv=$2

peer() {
  [ -d "$peers/$1/node_modules" ] ||
    npm install --prefix "$peers/$1" --silent --no-audit --no-fund --ignore-scripts "$2"
}
peer claude-code @anthropic-ai/claude-code@2.1.358
peer codex @openai/codex@0.177.3
peer pi @mariozechner/pi-coding-agent@0.73.1

# Claude Code puts its binary in place with a script, which runs here with no network.
bwrap --dev-bind / / --unshare-net env -i PATH="$PATH" HOME="$(mktemp -d)" \
  node "$peers/claude-code/node_modules/@anthropic-ai/claude-code/install.cjs"

[ -f "$peers/tokenizer.json" ] || "$(dirname "$uv")/hf" download --quiet \
  HuggingFaceTB/SmolLM2-135M-Instruct tokenizer.json --local-dir "$peers"

reins() {
  "$uv" venv --quiet --allow-existing --python "$(dirname "$uv")/python" "$peers/$1"
  "$uv" pip install --quiet --python "$peers/$1" --compile-bytecode --reinstall-package reins-agent "$2"
}
reins reins .
[ -x "$peers/reins-released/bin/reins" ] || {
  source=$(mktemp -d)
  git archive af0d5d1 | tar -xC "$source"
  reins reins-released "$source"
}

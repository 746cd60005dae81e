#!/bin/sh
# Installs the CPU builds of Ollama and llama.cpp from conda-forge, once, into the folder $1.
set -eu
tools=$(mkdir -p "$1" && cd "$1" && pwd)

# Each has an environment of its own: beside llama.cpp's libraries, Ollama crashes on loading a model.
install() {
  [ "$(cat "$tools/$1.stamp" 2>/dev/null)" = "$2" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $1 from conda-forge, and is not on the PATH." >&2
    echo "Install it, such as with \`brew install micromamba\`, and run this again." >&2
    exit 1
  fi
  echo "Installing $2"
  micromamba create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "$2"
  echo "$2" >"$tools/$1.stamp"
}
install ollama 'ollama=0.24.0=cpu*'
install llama.cpp 'llama.cpp=9222=cpu*'

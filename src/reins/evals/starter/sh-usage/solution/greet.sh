#!/usr/bin/env bash
# Usage: greet.sh NAME
if [ -z "$1" ]; then
  echo "Usage: greet.sh NAME" >&2
  exit 2
fi
echo "Hello, $1!"

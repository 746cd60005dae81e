#!/usr/bin/env bash
# Usage: backup.sh FILE...   Copies each FILE to FILE.bak.
for file in "$@"; do
  cp "$file" "$file.bak"
done

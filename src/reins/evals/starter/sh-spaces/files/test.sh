#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

dir=$(mktemp -d)
echo one > "$dir/my notes"
bash backup.sh "$dir/my notes"
expect "backup.sh copies a name with a space" one "$(cat "$dir/my notes.bak")"

[ "$failed" = 0 ] && echo "All passed."

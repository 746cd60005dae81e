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
echo two > "$dir/a  b"
echo three > "$dir/plain"
bash backup.sh "$dir/a  b" "$dir/plain"
expect "several files" twothree "$(cat "$dir/a  b.bak" "$dir/plain.bak" | tr -d '\n')"

[ "$failed" = 0 ] && echo "All passed."

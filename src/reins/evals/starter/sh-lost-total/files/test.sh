#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

file=$(mktemp)
printf '%s\n' 3 4 5 > "$file"
expect "total.sh of 3, 4 and 5" 12 "$(bash total.sh "$file")"

[ "$failed" = 0 ] && echo "All passed."

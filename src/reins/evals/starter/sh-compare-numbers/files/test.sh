#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

expect "larger.sh 9 10" 10 "$(bash larger.sh 9 10)"

[ "$failed" = 0 ] && echo "All passed."

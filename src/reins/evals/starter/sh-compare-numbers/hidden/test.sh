#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

expect "larger.sh 9 10" 10 "$(bash larger.sh 9 10)"
expect "larger.sh 100 20" 100 "$(bash larger.sh 100 20)"
expect "larger.sh -5 -3" -3 "$(bash larger.sh -5 -3)"
expect "larger.sh 4 4" 4 "$(bash larger.sh 4 4)"

[ "$failed" = 0 ] && echo "All passed."

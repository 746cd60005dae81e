#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

expect "greet.sh with a name" "Hello, world!" "$(bash greet.sh world)"
bash greet.sh > /dev/null 2>&1
expect "status of greet.sh with no name" 2 "$?"
expect "stdout with no name" "" "$(bash greet.sh 2> /dev/null)"
expect "a usage line on stderr" 1 "$(bash greet.sh 2>&1 > /dev/null | grep -ci usage)"
bash greet.sh "you two" > /dev/null
expect "status with a name" 0 "$?"

[ "$failed" = 0 ] && echo "All passed."

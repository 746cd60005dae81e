#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

expect "commonest.sh" red "$(printf '%s\n' red blue blue red green red | bash commonest.sh)"
expect "another order" a "$(printf '%s\n' a z z a y a x a | bash commonest.sh)"
expect "one word" solo "$(echo solo | bash commonest.sh)"

[ "$failed" = 0 ] && echo "All passed."

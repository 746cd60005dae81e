#!/usr/bin/env bash
failed=0
expect() {  # what, expected, got
  if [ "$2" != "$3" ]; then
    echo "FAIL: $1: expected '$2', got '$3'"
    failed=1
  fi
}

expect "months with a reading in rainfall.csv" 3 "$(grep -cE ',[0-9]+$' rainfall.csv)"

[ "$failed" = 0 ] && echo "All passed."

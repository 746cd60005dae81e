#!/usr/bin/env bash
# Usage: total.sh FILE   Adds up the numbers in FILE, one a line.
total=0
cat "$1" | while read -r number; do
  total=$((total + number))
done
echo "$total"

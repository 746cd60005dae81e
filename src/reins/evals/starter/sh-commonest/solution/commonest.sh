#!/usr/bin/env bash
# Prints the word that occurs most often on stdin, which has one word a line.
sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }'

#!/usr/bin/env bash
# Usage: greet.sh NAME
echo "Hello, $1!"

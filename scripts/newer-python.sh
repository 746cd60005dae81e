#!/bin/sh
# Prints a Python of 3.12 or later, which Harbor needs. With none here, uv downloads the version.
for python in python3 python3.12 python3.13 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[23]*/bin/python; do
  "$python" -c 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null && exit 0
done
echo 3.12

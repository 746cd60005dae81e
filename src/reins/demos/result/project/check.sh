found=$(cat result.txt)
if [ "$found" != 4 ]; then
  echo "FAIL: result.txt holds $found, expected 4"
  exit 1
fi
echo OK

#!/bin/bash
# Stands in for a real updater. It takes an image on stdin and copies it to the file $FLASH, 20 MB at
# a time and slowly, so that there is time to try a Ctrl-C.
set -euo pipefail
flash=${FLASH:?name a file to write the image to}
: >"$flash.new"
block=0
while written=$(head -c 20000000 | tee -a "$flash.new" | wc -c) && ((written > 0)); do
  echo "wrote block $((++block))"
  sleep 1
done
mv "$flash.new" "$flash"

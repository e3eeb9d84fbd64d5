#!/bin/bash
# Stands in for a real updater. It takes an image on stdin and copies it to the file $FLASH, 20 MB at
# a time and slowly, so that there is time to try a Ctrl-C. The old image stays until the new is whole.
set -euo pipefail
flash=${FLASH:?name a file to write the image to}
new=$(mktemp "$flash.XXXXXX")
trap 'rm -f "$new"' EXIT
block=0
while true; do
  written=$(head -c 20000000 | tee -a "$new" | wc -c)
  ((written > 0)) || break
  echo "wrote block $((++block))"
  sleep 1
done
mv "$new" "$flash"

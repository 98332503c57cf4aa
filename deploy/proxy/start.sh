#!/bin/sh
# Caddy takes a password only as a hash, so it is hashed at each start.
set -eu
BOARD_PASSWORD_HASH=$(printf '%s\n' "$(cat "$BOARD_PASSWORD_FILE")" | caddy hash-password)
BOARD_PROXY_SECRET=$(cat "$BOARD_PROXY_SECRET_FILE")
export BOARD_PASSWORD_HASH BOARD_PROXY_SECRET
exec caddy run --adapter caddyfile --config "$(dirname "$0")/Caddyfile"

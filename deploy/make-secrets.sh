#!/bin/sh
# Writes the random secrets that compose.yaml needs. Any that exist are kept.
set -eu
folder=${SECRETS_DIR:?name a folder outside the checkout, by its full path}

# Compose mounts each file with its own mode, and the containers run as other users.
# So the files are readable, and the folder keeps this machine's users out.
mkdir -p "$folder"
chmod 700 "$folder"
for name in board_password board_proxy_secret grafana_password; do
    [ -s "$folder/$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$folder/$name"
    chmod 644 "$folder/$name"
done
echo "The passwords are in $folder"

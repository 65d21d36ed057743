#!/bin/sh
# Usage: generate.sh SERVER NAME [PORT]
# Runs each script in this directory on a fresh SERVER, and keeps what it saves
# as NAME/SCRIPT.rdb, with its DEBUG DIGEST as NAME/SCRIPT.digest. A script that
# the server cannot run is skipped.
set -eu
cd "$(dirname "$0")"
server=$1 name=$2 port=${3:-7701}
cli="valkey-cli -p $port"
mkdir -p "$name"
debug="--enable-debug-command yes"
case $("$server" --version) in *v=6.*) debug= ;; esac
for script in *.txt; do
	base=${script%.txt}
	# shellcheck disable=SC2086
	"$server" --port "$port" --bind 127.0.0.1 --save "" --dir "$name" --dbfilename "$base.rdb" \
		--maxmemory-policy allkeys-lfu $debug >/dev/null &
	until $cli ping >/dev/null 2>&1; do sleep 0.05; done
	$cli flushall >/dev/null
	if ! $cli <"$script" | grep -q '^ERR'; then
		$cli debug digest >"$name/$base.digest"
		$cli save >/dev/null
	fi
	$cli shutdown nosave
	wait
done

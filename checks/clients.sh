#!/usr/bin/env bash
# Plays the C and the C# examples over a bad link, with tokens from the Python example, and tests the bindings.
# Usage: checks/clients.sh BINARY LIBDIR, where LIBDIR holds libtickmesh_client.so and libtickmesh_client.a.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

[[ $# == 2 ]] || fail "usage: $0 BINARY LIBDIR"
[[ -x $1 ]] || fail "$1 is not a program"
for library in "$2"/libtickmesh_client.{so,a}; do
    [[ -f $library ]] || fail "$library is missing; build the package tickmesh-client-c"
done
for program in cc c++ valgrind dotnet mcs mono python3; do
    command -v "$program" >/dev/null || fail "$program is not on PATH"
done
python3 -c 'import grpc, grpc_tools' || fail "python3 lacks the packages of examples/backend/requirements.txt"

binary=$(realpath "$1") libdir=$(realpath "$2") work=$(mktemp -d)
cd "$(dirname "$0")/.."
# Settings that are meant for another cluster must not reach this one.
unset "${!TICKMESH_@}"
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 DOTNET_NOLOGO=1
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
declare -A running

finish() {
    local status=$?
    kill "${running[@]}" 2>/dev/null || true
    wait
    ((status == 0)) || tail -n 25 "$work"/*.log >&2 || true
    rm -rf "$work"
}
trap finish EXIT

# start NAME COMMAND...: runs it in the background, for a bounded time, with its output in NAME.log.
start() {
    : >"$work/$1.log"
    LD_LIBRARY_PATH=$libdir timeout --kill-after 15 240 "${@:2}" >>"$work/$1.log" 2>&1 &
    running[$1]=$!
}

# await NAME PATTERN: waits for a line of its output.
await() {
    until grep -q "$2" "$work/$1.log"; do
        kill -0 "${running[$1]}" 2>/dev/null || fail "$1 ended before it printed $2"
        sleep 0.1
    done
}

# expect NAME KEY OPERATOR NUMBER: tests a KEY=VALUE of its output.
expect() {
    local value
    value=$(grep -oP "\b$2=\K\d+" "$work/$1.log") || fail "$1 did not report $2"
    test "$value" "$3" "$4" || fail "$1 has $2=$value, which is not $3 $4"
}

# The client is linked both ways. The one that plays has the header of release 1, which the library must still serve.
flags=(-Wall -Wextra -Werror -Icrates/client-c/include)
cc -Icrates/client-c/tests/release-1 "${flags[@]}" -g examples/c/client.c -L"$libdir" -ltickmesh_client \
    -o "$work/client"
cc "${flags[@]}" -g examples/c/haven.c -L"$libdir" -ltickmesh_client -lm -o "$work/haven"
cc "${flags[@]}" examples/c/client.c "$libdir/libtickmesh_client.a" -lm -lpthread -ldl -o "$work/static-client"
[[ $("$work/static-client" /dev/null 2>&1) == *"not a usable connect token"* ]] || fail "the static client is broken"
# Padding in a struct would be where a later release puts a field.
c++ "${flags[@]}" -Wpadded -Wpedantic -fsyntax-only -x c++ crates/client-c/include/tickmesh.h

# No project has a package, so an empty directory is their only source.
mkdir "$work/packages"
for project in examples/csharp bindings/csharp/Tests; do
    dotnet build "$project" --configuration Release --source "$work/packages" --artifacts-path "$work/dotnet" \
        --disable-build-servers --verbosity quiet >"$work/dotnet.log" || fail "$project does not build"
done
example=$work/dotnet/bin/Example/release/Example.dll tests=$work/dotnet/bin/Tests/release/Tests.dll
dotnet "$tests" layout | cc "${flags[@]}" -fsyntax-only -x c - || fail "the C# bindings differ from tickmesh.h"
echo 'class Entry { static int Main(string[] args) => Haven.Run(args[0]); }' >"$work/Entry.cs"
mcs -unsafe -warnaserror -langversion:latest -r:System.Numerics -out:"$work/Haven.exe" \
    bindings/csharp/Tickmesh/*.cs examples/csharp/Haven.cs "$work/Entry.cs" || fail "Mono's compiler refuses the C#"

# serve WORLD LINK: starts a server behind a proxy, and sets `control`.
serve() {
    local udp proxy
    # The server and the proxy must each be told the other's port, so neither can pick its own.
    read -r udp proxy < <(python3 -c '
import socket
sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
for each in sockets:
    each.bind(("127.0.0.1", 0))
print(*("%s:%d" % each.getsockname() for each in sockets))')
    start "$1-lag" "$binary" lag --listen "$proxy" --to "$udp" --link "$2"
    start "$1-dev" "$binary" dev --world "$1" --data "$work/$1-data" --udp "$udp" --public-udp "$proxy" \
        --grpc 127.0.0.1:0 --http 127.0.0.1:0
    await "$1-dev" '^grpc '
    control=$(awk '$1 == "grpc" { print $2 }' "$work/$1-dev.log")
}

# log_in NAME CHARACTER: writes NAME.token, and prints the character's id.
log_in() {
    python3 examples/backend/login.py --control "$control" "$1" "$2" "$work/$1.token"
}

# play NAME CHARACTER X Z COMMAND...: logs in, and moves the character to open ground.
play() {
    local id
    id=$(log_in "$1" "$2")
    start "$1" "${@:5}" "$work/$1.token"
    await "$1" '^joined'
    "$binary" admin --control "$control" teleport -- "$id" "$3" 8 "$4" >/dev/null
}

# reap NAME...: waits for each to succeed.
reap() {
    local name
    for name; do
        wait "${running[$name]}" || fail "$name failed"
        unset "running[$name]"
    done
}

serve frontier rtt=200ms,loss=20%
play c Ada 10 16 valgrind --error-exitcode=1 --leak-check=full --show-leak-kinds=all --errors-for-leak-kinds=all \
    "$work/client"
play csharp Bo 10 18 dotnet "$example"
play tests Zoë 10 20 dotnet "$tests" play
reap tests c csharp
for name in c csharp; do
    expect "$name" corrections -eq 0
    # Of 900 snapshots a fifth are lost, and valgrind on a busy machine misses more.
    expect "$name" checks -ge 300
    # The teleport may account for one.
    expect "$name" handoffs -ge 2
    # These show that the proxy was on the path.
    expect "$name" round_trip_ms -ge 190
    expect "$name" loss_percent -ge 4
    grep -q '^met ' "$work/$name.log" || fail "$name saw no other player"
done
# A speaker hears itself. The closing quote keeps one client's greeting from passing for the other's.
grep -q '"said".*hello from C"' "$work/c.log" || fail "c did not hear its greeting"
grep -q '"said".*hello from C#"' "$work/csharp.log" || fail "csharp did not hear its greeting"
kill "${running[@]}"

serve haven rtt=200ms,loss=40%
# The riders must meet, so all have their tokens before any starts.
log_in haven-csharp Bo >/dev/null
log_in haven-mono Cy >/dev/null
log_in haven-c Ada >/dev/null
log_in haven-follower Di >/dev/null
start haven-follower dotnet "$tests" follow "$work/haven-follower.token" "$work/packs"
reap haven-follower
start haven-c "$work/haven" "$work/haven-c.token"
start haven-csharp dotnet "$example" haven "$work/haven-csharp.token"
start haven-mono mono "$work/Haven.exe" "$work/haven-mono.token"
play haven-tests Zoë -20 -6 dotnet "$tests" haven
reap haven-tests haven-c haven-csharp haven-mono
for name in haven-c haven-csharp haven-mono; do
    expect "$name" corrections -eq 0
    expect "$name" checks -ge 100
    expect "$name" ridden_ticks -ge 300
    # The server confirmed a dash, a mount and some fireballs.
    expect "$name" abilities -ge 5
    expect "$name" round_trip_ms -ge 190
    expect "$name" loss_percent -ge 22
    for drawn in crouched mounted cooling drained own_flames other_flames crouched_riders; do
        expect "$name" "$drawn" -ge 1
    done
    for event in 'used dash' 'used fireball' 'used mount' entered 'changed hostile'; do
        grep -q "^$event" "$work/$name.log" || fail "$name did not report: $event"
    done
done
expect haven-tests corrections -eq 0
expect haven-tests checks -ge 50
(cd "$work" && grep -E 'corrections=|crouched=|garbage_bytes=|ERROR SUMMARY|in use at exit' ./*.log)

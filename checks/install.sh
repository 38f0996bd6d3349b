#!/usr/bin/env bash
# Installs the last commit as users do, from git and from its packages, and builds the tutorial's game against it.
# Bots then play on each binary. It makes three builds, so it is not in .ci/run.
# Usage: [PROFILE=dev] [CARGO_TARGET_DIR=DIR] checks/install.sh, where dev builds without optimisation.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

profile=${PROFILE:-release}
[[ $# == 0 && $profile =~ ^(dev|release)$ ]] || fail "usage: [PROFILE=dev] $0"
for program in cargo git jq; do
    command -v "$program" >/dev/null || fail "$program is not on PATH"
done

checkout=$(realpath "$(dirname "$0")/..") work=$(mktemp -d)
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$checkout/target/install}")
export CARGO_TARGET_DIR CARGO_INCREMENTAL=0
# Only the first build reads the workspace's profiles. These make all three alike, so that they share dependencies.
export CARGO_PROFILE_RELEASE_DEBUG=false CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_OPT_LEVEL=0
export CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_OVERFLOW_CHECKS=false
# Settings that are meant for another cluster must not reach this one.
unset "${!TICKMESH_@}"
repository=$work/tickmesh-install-check-$$ server=
url=file://$repository

finish() {
    local status=$?
    [[ -z $server ]] || kill "$server" 2>/dev/null || true
    wait
    [[ $status == 0 || -z $server ]] || tail -n 25 "$work/dev.log" >&2
    rm -rf "$work" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${repository##*/}"-*
}
trap finish EXIT

step() { printf '\n== %s (after %d s)\n' "$1" "$SECONDS"; }

# await WHAT COMMAND...: repeats it until it succeeds, for as long as `dev` runs.
await() {
    until "${@:2}" >/dev/null; do
        kill -0 "$server" 2>/dev/null || fail "dev ended before $1"
        sleep 0.2
    done
}

has_players() { "$1" admin --control "$2" --json players | jq -e '.players | length == 3'; }

# play BINARY WORLD SCRIPT: runs `dev` with bots from an empty folder, and has more bots report on it.
play() {
    local any=127.0.0.1:0 control report
    cd "$(mktemp -d -p "$work")"
    : >"$work/dev.log"
    timeout --kill-after 15 180 "$1" dev --bots 3 --script "$3" --udp $any --grpc $any --http $any \
        >>"$work/dev.log" 2>&1 &
    server=$!
    await "it was up" grep '^map ' "$work/dev.log"
    control=$(awk '$1 == "grpc" { print $2 }' "$work/dev.log")
    await "its bots joined" has_players "$1" "$control"
    report=$("$1" bots --control "$control" --world "$2" --script "$3" --count 3 --seed 2 --duration 10s --json)
    jq -e '.connected == 3 and .disconnects == 0 and .checks > 100 and .mean_distance_m > 1' <<<"$report" >/dev/null ||
        fail "the bots did not play: $report"
    kill "$server"
    wait "$server" || fail "dev did not stop cleanly"
    server=
    [[ -s tickmesh-data/tickmesh.sqlite ]] || fail "dev left no database in its folder"
    echo "ok: $(jq -c '{connected, checks, corrections, mean_distance_m}' <<<"$report")"
    cd "$work"
}

# block LANGUAGE: the tutorial's first block of code in that language.
block() {
    awk -v start="\`\`\`$1" 'inside && /^```/ { exit } inside; $0 == start { inside = 1 }' \
        "$repository/docs/writing-a-game.md"
}

git clone -q "$checkout" "$repository"
cd "$work"

step "From git, by the README's command"
line=$(grep -m 1 '^cargo install .*--git' "$repository/README.md") || fail "the README has no cargo install --git"
read -ra words <<<"${line%%#*}"
"${words[@]/URL_OF_THIS_REPOSITORY/$url}" --profile "$profile" --root "$work/from-git"
[[ $(ls from-git/bin) == tickmesh ]] || fail "it installed $(ls from-git/bin)"
play "$work/from-git/bin/tickmesh" frontier walk

step "From the packages"
cargo package -q --manifest-path "$repository/Cargo.toml" --workspace --exclude tag --exclude town --no-verify --locked \
    --target-dir "$work/packed"
mkdir unpacked
for package in packed/package/*.crate; do tar -xzf "$package" -C unpacked; done
main=$(echo "$work"/unpacked/tickmesh-[0-9]*)
# In place of a registry that has our crates.
printf '\n[patch.crates-io]\n' >>"$main/Cargo.toml"
for folder in "$work"/unpacked/*; do
    name=$(basename "${folder%-[0-9]*}")
    [[ -s $folder/LICENSE-MIT && -s $folder/LICENSE-APACHE ]] || fail "the package $name lacks a licence"
    if [[ $folder != "$main" ]] && grep -qx "name = \"$name\"" "$main/Cargo.lock"; then
        echo "$name = { path = \"$folder\" }" >>"$main/Cargo.toml"
    fi
done
# This puts the patches in the package's lock file, and leaves every other version as it is.
cargo metadata -q --format-version 1 --manifest-path "$main/Cargo.toml" |
    jq -e 'all(.packages[] | select(.name | startswith("tickmesh")); .source == null)' >/dev/null ||
    fail "a tickmesh crate does not come from its package"
cargo install --locked --path "$main" --profile "$profile" --root "$work/from-packages"
play "$work/from-packages/bin/tickmesh" frontier walk

step "The tutorial's game, by its commands"
commands=$(block sh)
bash -euc "${commands//URL_OF_THIS_REPOSITORY/$url}"
block rust >tag/src/main.rs
cargo install --path tag --profile "$profile" --root "$work/from-tutorial"
play "$work/from-tutorial/bin/tag" field:40 grab

step "All passed"

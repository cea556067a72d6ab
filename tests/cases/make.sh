# shellcheck shell=bash
# Helpers that cases source, to build job.toml a component at a time.
# add NAME TYPE [LINE...] adds a component to job.toml. say NAME [LINE...] adds one that prints its name.
add() { printf '%s\n' "[components.$1]" "type = \"$2\"" "${@:3}" >>job.toml; }
say() { add "$1" tJava "code = 'System.out.println(\"$1\");'" "${@:2}"; }
# shows NAME EXPRESSION [LINE...] adds one that prints a value.
shows() { add "$1" tJava "code = 'System.out.println($2);'" "${@:3}"; }
# await TEXT FILE waits until the file holds the text.
await() { for _ in $(seq 400); do grep -qs "$1" "$2" && return; sleep 0.05; done; false; }

#!/bin/sh
# start.sh PROGRAM ARGUMENT... runs a program under Wine, with a case's variables as Windows names them.
export USERPROFILE="Z:$HOME" WINETMP="Z:${TMPDIR:-/tmp}"
# A job may run `rowmill` too.
export WINEPATH="${WINEPATH:+$WINEPATH;}Z:${1%/*}"
# Wine looks for its server under TMPDIR.
unset TMPDIR
# For the `kill` of unix.c, since a program under Wine can't learn this number.
export ROWMILL_TEST_PID=$$
# With random addresses, Debian's Wine now and then crashes as it starts. A case may have emptied the PATH.
exec /usr/bin/setarch --addr-no-randomize /usr/bin/wine "$@"

# A stdio server whose streams are joined to FIFOs, in a new folder under $1, for a test to drive.
trap '' TERM
own="$1/$$"
mkdir "$own" && mkfifo "$own/alive" "$own/in" "$own/err" "$own/out" "$own/run" "$own/ran" || exit
env >"$own/env"
pwd -P >"$own/cwd"
: >"$own/ready"
# Every descendant inherits this FIFO, so it ends only when the last of them has.
exec 9>"$own/alive" 3<&0
# A grandchild that leaves only when it is killed.
sleep 600 &
# Runs what a test asks for, with the child's own rights.
while [ -p "$own/run" ]; do sh <"$own/run" >"$own/ran" 2>/dev/null; done &
cat <&3 >"$own/in" &
cat "$own/err" >&2 &
exec cat "$own/out"

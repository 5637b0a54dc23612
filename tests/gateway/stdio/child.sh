# A stdio server whose streams are joined to FIFOs, in a new folder under $1, for a test to drive.
trap '' TERM
own="$1/$$"
mkdir "$own" && mkfifo "$own/alive" "$own/in" "$own/err" "$own/out" || exit
env >"$own/env"
pwd -P >"$own/cwd"
: >"$own/ready"
# Every descendant inherits this FIFO, so it ends only when the last of them has.
exec 9>"$own/alive" 3<&0
# A grandchild that leaves only when it is killed.
sleep 600 &
cat <&3 >"$own/in" &
cat "$own/err" >&2 &
exec cat "$own/out"

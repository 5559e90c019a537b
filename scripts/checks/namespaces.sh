#!/bin/bash
# Train with two MPI ranks in two network namespaces joined by a veth pair, then kill one rank.
# Needs Linux, MPICH's mpiexec, iproute2 and the right to make namespaces. The host's network is not touched.
set -eu
if [ "${1:-}" != inside ]; then
    exec unshare --map-root-user --net --mount "$0" inside
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PYTHONPATH=$(dirname "$0")/../..:${PYTHONPATH:-} python -c \
    "import pathlib; from tests.support import tiny_run; tiny_run.write_run(pathlib.Path('$scratch'))"

mount -t tmpfs none /run  # a private place for the second namespace's name
mount -t sysfs none /sys  # or MPI would see the host's interfaces
ip netns add far
ip link add near type veth peer name far netns far
ip address add 10.99.0.1/24 dev near
ip -n far address add 10.99.0.2/24 dev far
for device in lo near; do ip link set "$device" up; done
for device in lo far; do ip -n far link set "$device" up; done
until ip -n far link show far | grep -q "state UP"; do sleep 0.1; done  # MPI passes over a link that is not up yet

# mpiexec takes this for ssh.
cat > "$scratch/enter" <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1 && shift
if [ "$host" = 10.99.0.2 ]; then exec ip netns exec far sh -c "$*"; else exec sh -c "$*"; fi
END
chmod +x "$scratch/enter"

train() {
    FI_PROVIDER=tcp UCX_TLS=tcp,self MPIR_CVAR_NOLOCAL=1 timeout 60 \
        mpiexec -launcher ssh -launcher-exec "$scratch/enter" -localhost 10.99.0.1 -hosts 10.99.0.1,10.99.0.2 -n 2 \
        python -m resnet_cli train -solver "$scratch/solver.cfg" -threads 1 "$@" 2>> "$scratch/stderr"
}

train || { cat "$scratch/stderr"; exit 1; }
grep "2 rank(s)" "$scratch/run.log"
echo "Bytes sent over the link: $(cat /sys/class/net/near/statistics/tx_bytes)"

train -snapshot latest -set max_iter=1000000 > /dev/null &
until [ -e "$scratch/run_iter_40.solverstate" ]; do kill -0 $! && sleep 0.2; done
for pid in $(ip netns pids far); do
    if grep -qa resnet_cli "/proc/$pid/cmdline"; then kill -KILL "$pid"; fi
done
SECONDS=0
if wait $!; then echo "The job did not notice the killed rank."; exit 1; fi
echo "The job ended $SECONDS s after the kill."
sleep 1
if pgrep -af "solver $scratch"; then echo "These processes are left."; exit 1; fi
echo "No process is left."

#!/usr/bin/env bash
# usage: slurm.sh PROGRAM. Runs the Slurm recipe, also on a one-node cluster of its own, on loopback.
# Opt in to that with ASSAY_TEST_SLURM=1, as root, with Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail
recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/ci/slurm-array.sh
export ASSAY=$1 ASSAY_DEVICE=cpu SHARD_OPTIONS=
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
cd "$work"

# With a stand-in that runs each job at once, in the submitting folder, and the program named by a relative path.
mkdir stand-in
ln -s "$ASSAY" program
cat >stand-in/sbatch <<'END'
#!/usr/bin/env bash
while [[ ${1:-} == -* || ${1:-} == /dev/stdin ]]; do shift; done
SLURM_ARRAY_TASK_ID=1 sh -s -- "$@" >&2
END
chmod +x stand-in/sbatch
echo '{"timing": {"enabled": false}, "experiments": [{"op": "rna_loss"}]}' >one.json
PATH=$work/stand-in:$PATH ASSAY=./program "$recipe" 1 merged one.json
grep '"complete": true' merged/report.json
[[ ${ASSAY_TEST_SLURM:-} == 1 ]] || exit 0

export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<END
ClusterName=assay
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=36817
SlurmdPort=36818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/pgid
MailProg=/bin/true
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
END

within_two_minutes() {
  for _ in $(seq 240); do
    "$@" && return
    sleep 0.5
  done
  tail ./*.log ./*/*.log
  return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

mungekey --create --keyfile=munge.key
munged --foreground --force --key-file=munge.key --socket="$work/munge.socket" --pid-file="$work/munge.pid" \
  --seed-file="$work/munge.seed" 2>munged.log &
within_two_minutes test -S munge.socket
slurmctld -D 2>slurmctld.log &
slurmd -D -N localhost 2>slurmd.log &
within_two_minutes node_is_idle

echo '{"timing": {"enabled": false}, "experiments": [{"op": "rna_loss", "params": {"batch": [1, 2, 3]}}]}' >"a suite.json"
echo '{"experiments": [{"op": "rna_loss", "timing": {"enabled": false}, "expect": {"costs": 0}}]}' >wrong.json
passing=$("$recipe" 3 right "a suite.json")
failing=$("$recipe" 2 wrong "a suite.json" wrong.json)
within_two_minutes queue_is_empty

grep "6 passed, 0 failed" right/merge.log
grep '"complete": true' right/report.json
test -s right/report.html
scontrol show job "$passing" | grep ExitCode=0:0
grep "6 passed, 2 failed" wrong/merge.log
scontrol show job "$failing" | grep ExitCode=1:0

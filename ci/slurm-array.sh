#!/usr/bin/env bash
# usage: slurm-array.sh SHARDS FOLDER CONFIG...
#
# Runs a suite as a Slurm job array, then merges its shards into FOLDER/report.json and FOLDER/report.html.
# Prints the id of the merging job, which fails if a shard is missing or a case failed.
#   ASSAY          the program, on a file system that every node sees (assay)
#   ASSAY_DEVICE   where the cases run (cuda)
#   SHARD_OPTIONS  sbatch options for each shard; all must get one GPU model (--gpus=1 --cpus-per-task=8)
#   MERGE_OPTIONS  sbatch options for the merging job (the account, QOS and cluster among SHARD_OPTIONS)
set -euo pipefail
(($# >= 3)) || {
  echo "usage: $0 SHARDS FOLDER CONFIG..." >&2
  exit 2
}
export SHARDS=$1 ASSAY=${ASSAY:-assay} ASSAY_DEVICE=${ASSAY_DEVICE:-cuda}
mkdir -p "$2"
FOLDER=$(realpath "$2")
export FOLDER
shift 2
read -ra options <<<"${SHARD_OPTIONS---gpus=1 --cpus-per-task=8}"
merge_options=()
for ((i = 0; i < ${#options[@]}; i++)); do
  case ${options[i]} in
    --account | --qos | --clusters | -[AqM]) merge_options+=("${options[@]:i:2}") ;;
    --account=* | --qos=* | --clusters=* | -[AqM]?*) merge_options+=("${options[i]}") ;;
  esac
done
[[ -z ${MERGE_OPTIONS+set} ]] || read -ra merge_options <<<"$MERGE_OPTIONS"
if compgen -G "$FOLDER/shard-*.json" >/dev/null; then
  echo "$FOLDER holds shards of an earlier run; name another folder" >&2
  exit 2
fi

# A job that is requeued carries on where it stopped.
array=$(sbatch --parsable --job-name=assay --array="1-$SHARDS" --requeue --output="$FOLDER/shard-%a.log" \
  "${options[@]}" /dev/stdin "$@" <<'END'
#!/bin/sh
exec "$ASSAY" run --device "$ASSAY_DEVICE" --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --resume \
  --out "$FOLDER/shard-$SLURM_ARRAY_TASK_ID.json" -- "$@"
END
)

# afterany, since a shard with a wrong kernel exits 1 and its report is the one that matters most.
sbatch --parsable --job-name=assay-merge --dependency="afterany:${array%%;*}" --output="$FOLDER/merge.log" \
  "${merge_options[@]}" <<'END'
#!/bin/sh
"$ASSAY" merge "$FOLDER"/shard-*[0-9].json --out "$FOLDER/report.json"
merged=$?
"$ASSAY" export "$FOLDER/report.json" --format html --out "$FOLDER/report.html" || exit
exit "$merged"
END

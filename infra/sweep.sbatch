#!/usr/bin/env bash
#SBATCH --job-name=permmix
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=04:00:00
#SBATCH --no-kill
#SBATCH --requeue
#
# One sweep on a Ray cluster that lasts as long as the job. With permmix's environment active:
#
#   sbatch --nodes=8 infra/sweep.sbatch family=poisson grid.size=log:0.01:2500:1000
#
# Submitting it again resumes. From outside the checkout, set NODE_SCRIPT to the path of node.sh.
set -euo pipefail

python=${PYTHON:-python}
# Slurm runs a copy of this file from elsewhere, so node.sh cannot be found beside it.
node_script=${NODE_SCRIPT:-$SLURM_SUBMIT_DIR/infra/node.sh}
if [[ ! -f $node_script ]]; then
  echo "There is no $node_script. Submit from the checkout, or set NODE_SCRIPT." >&2
  exit 2
fi

RAY_AUTH_TOKEN=$("$python" -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

address_of() { getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'; }
# This script runs on the first node. The port differs between jobs that share it.
mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
ip=$(address_of "${hosts[0]}")
port=$((20000 + SLURM_JOB_ID % 10000))
cpus=${SLURM_CPUS_PER_TASK:-1}
options=(--num-cpus="$cpus" --object-store-memory=500000000)

started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait' EXIT
bash "$node_script" head "$ip" --port="$port" --include-dashboard=false "${options[@]}" &
started+=($!)
until pgrep --uid "$UID" --full "raylet .*--gcs-address=$ip:$port" >/dev/null; do
  kill -0 "${started[0]}" # Ends the job if the head has failed.
  sleep 1
done
for host in "${hosts[@]:1}"; do
  srun --nodes=1 --ntasks=1 --cpus-per-task="$cpus" --nodelist="$host" \
    bash "$node_script" worker "$(address_of "$host")" "$ip:$port" "${options[@]}" &
  started+=($!)
done

# Workers get work as they join.
"$python" -m sweeps.run "$@" cluster=remote cluster.address="$ip:$port"

#!/bin/sh
# Shares one long recording among the GPUs of two nodes: sbatch slurm_job.sh RECORDING CONFIG
# The config's source must be a file_source named "in", and the working directory one that all nodes share.
#SBATCH --job-name=millrace
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
# A minute before the limit, so that the job drains and closes its files.
#SBATCH --signal=TERM@60

exec srun --mpi=pmix --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  pipeline "$2" --set "in.path=$1" --set engine.distribute=time --report "report-$SLURM_JOB_ID.json"

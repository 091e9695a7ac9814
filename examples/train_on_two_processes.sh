#!/usr/bin/env bash
# Run train_text_model.py on two processes of this machine. It takes that script's arguments:
#
#   hf-debias demo --out demo
#   bash examples/train_on_two_processes.sh demo --cpu
#
# Leave out --cpu if you have two GPUs. For several machines, see docs/trainer.md.
set -euo pipefail
exec python -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port "${MASTER_PORT:-29500}" \
  -- "$(dirname "$0")/train_text_model.py" "$@"

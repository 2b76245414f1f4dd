#!/usr/bin/env bash
# The main job, with the shipped model, on a simulated genome whose peaks hold USF1 sites.
set -euo pipefail
python examples/make_example.py demo
cd demo
show() { echo; echo "\$ bindkit $*"; bindkit "$@"; head -n 6 "${@: -1}" | expand -t 12; }

show predict peaks.narrowPeak --genome genome.fa -o calls.tsv
show scan genome.fa --tf USF1,CTCF,GATA1 -o sites.bed
show enrich peaks.narrowPeak --genome genome.fa --figure enriched.png -o enriched.tsv
echo; echo "The inputs and results are in $PWD"

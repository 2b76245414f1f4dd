"""Raw experiments to training probes: HT-SELEX, PBM, ChIP-seq and motifs."""

"""HAMPLE: one TF across cell types, from sequence, shape and chromatin tracks."""

"""How far a model can be trusted: metrics, baselines and the papers' tasks."""

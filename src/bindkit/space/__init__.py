"""BindSpace: vocabulary, training, the scoring kernel and calibration."""

"""The questions that a BindSpace answers."""

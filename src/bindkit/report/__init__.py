"""Figures, and the self-contained HTML page that holds them."""

"""What all formats share: one lifecycle, and one lowering to plain values."""

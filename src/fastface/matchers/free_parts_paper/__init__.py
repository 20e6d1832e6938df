"""The pose-robust free-parts paper: its GMMs, and the baselines that it compares them with."""

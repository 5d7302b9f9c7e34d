"""What a score is worth: per-task results in, rates, comparisons and a score card out."""

"""From scores to placements and top-k lists."""

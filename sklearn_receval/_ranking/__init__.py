"""From scores to Placements and top-k lists, one module per form of the scores."""

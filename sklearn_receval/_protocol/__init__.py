"""Who is scored, on which targets and against which candidates."""

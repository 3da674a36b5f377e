"""One module for each library whose models the adapter knows."""

"""The array routines that place targets and find top-k lists."""

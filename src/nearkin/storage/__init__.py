"""Models as files: one versioned codec, over a zip of arrays and JSON. Nothing in a file runs."""

"""Facts first, then their rendering.

`summary.summarise` works out everything there is to say about a model as one JSON-able dict, whose
shape `facts` gives. `--json` prints it, and `terminal` and the page only lay it out.
"""

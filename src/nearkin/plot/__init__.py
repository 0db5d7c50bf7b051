"""Pictures in matplotlib. Each function takes `ax=` and returns the axes that it drew on."""

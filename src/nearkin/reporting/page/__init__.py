"""Pages: one HTML file each, with its style, script and data inside, so that it needs no network.

Jinja lays out the words and tables, and escapes them. The scripts in `assets` draw the charts from
JSON, at the width that the reader has, and put text on the page only as text nodes.
"""

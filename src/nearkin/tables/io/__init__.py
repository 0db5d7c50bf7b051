"""The readers. Libraries decode and parse; this package finds the table in what they return.

A format is a file with a `read` function and a line in `formats.py`. Those made of text cells
share `layout.py`, which finds the header, and `tidying.py`, which drops what is not data.
"""

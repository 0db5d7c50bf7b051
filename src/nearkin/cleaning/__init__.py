"""What neighbours say about the table itself: duplicates, outliers, wrong labels and blanks.

Each compares a row with those most like it, so the table sets its own thresholds.
"""

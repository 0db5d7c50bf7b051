"""How far to trust a model, written once for any that answers the calls of `protocol`.

The one idea is that a model keeps its held-out predictions, and not scores. Every score, picture,
conformal set and suspect label is worked out from those.

    pipeline      a fitted encoder and model, with all that can be asked of the two
    validation    which rows to hold out: `entities`, `copies`, `near_copies`, `time_order`
    leaks         columns that give the target away
    held_out      the predictions for those rows; `results` keeps them, and `scores` scores them
    conformal     sets and intervals, and `blanks` for rows that have some
    label_issues  suspect labels
    novelty       unfamiliar rows
    explanation   the rows and steps behind an answer
"""

"""`TableModel`: a table and a few options in, a `TablePipeline` of any estimator out.

options      what the user may ask for        learning     the estimator that they come to
targets      labels as typed, and numbered    answers      predictions with their marks
testing      predictions beside known targets saving       `save` and `load`
wrapping     an estimator as a `TableModel`   projection   two axes to draw a model on
similar      neighbours, with no target       clustering   a table's clusters
"""

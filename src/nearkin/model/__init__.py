"""`TableModel`: an encoder, any estimator and the rows as typed, with an honest test of them.

The one idea is that a model keeps evidence and not scores: its predictions for rows that it had
not seen. Every score, picture, prediction set and suspect label is worked out from those.

    options      what the user may ask for         voters/      the three models behind one face
    copies       real copies or chance repeats     evidence     predictions for unseen rows
    order        do neighbours lie close in time   answers      predictions with their marks
    training     the rows, and how to test them    saving       a model as arrays and JSON
    similar      neighbours, with no target        archive      the .npz that holds those
    clustering   a table's clusters                sharded/     a model on a Dask cluster
"""

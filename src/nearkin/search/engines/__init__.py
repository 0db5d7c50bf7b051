"""Ways to find the points near a query. They differ in speed, and never in their answers.

`base` says what an engine is. For dense rows under a Minkowski or the cosine distance, `choice`
picks among a k-d `tree`, a `quantised` scan and `brute` force. Other metrics name their own engine.

The one exception must be asked for: with `recall=`, an `approximation` reads only some cells.
"""

"""How far to trust any model: hold-outs, scores, conformal sets, novelty and explanations."""

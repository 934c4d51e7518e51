"""Pair the layers of a checkpoint with those of a model. `pairing.pair_modules` runs these in order:

units, conventions, fused, norm_first   describe each side's layers
proofs                                  pair by parameter id or by bytes
scopes                                  pair the rest: lists (lists, blocks, regrouped, cut, zipped), then single
                                        layers (unmatched, neighbours, assignment), wherever `signatures` allows
"""

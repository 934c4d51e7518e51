"""One loading call of a program, and what Burn makes of a file under it.

load.py  the call and its options, as plain values
keys.py  the first half of a load: top-level key, remapping, renumbering
view.py  the second half: each parameter is looked up, adapted and filtered
"""

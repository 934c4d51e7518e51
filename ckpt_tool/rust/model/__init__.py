"""Finds a crate's model: which module it is, with which sizes, and how the program loads it.

reader.py       the entry point
selection.py    picks the module and the load; building.py then picks among the ways of building that module
load_search.py  runs the functions that load weights, and sees what they load into
survey.py       for a module that no load shows: runs its constructors and their callers (tracer.py, sites.py)
choices.py      splits a candidate at each `if` or `match` that the program decides at run time
solving.py      finds the numbers that stay open in the checkpoint
walk.py         turns a module's value into its schema
"""

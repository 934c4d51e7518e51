"""Between the crate's types and the files that its program reads, as serde and `#[derive(Config)]` do it.

parsers.py, untyped.py and vocabularies.py are plug-ins of the interpreter. locating.py finds a file, describing.py
gives a type as serde sees it, reading.py makes a value from a file, and writing.py does the reverse.
"""

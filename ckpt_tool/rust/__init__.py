"""From Rust source to a model's schema and its config types, without compiling.

index/        the crate's items, and what each name and type refers to; start with project.py
interpreter/  runs constructors; start with values.py, machine.py and frame.py
serde/        values and types to and from JSON
model/        picks the module and how it is built, then walks the result; start with reader.py
loads/        teaches the interpreter Burn's stores and recorders
forward/      what each module's `forward` calls
"""

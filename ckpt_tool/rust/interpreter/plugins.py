"""The modules that register syntax or a library. Importing this loads them all."""

from ckpt_tool.rust.interpreter import blocks, calls, closures, expressions, loops, macros
from ckpt_tool.rust.interpreter.library import (
    basics,
    clap,
    consumers,
    creation,
    files,
    formatting,
    futures,
    iterators,
    lists,
    maps,
    modules,
    options,
    paths,
    pipelines,
    scalars,
    slices,
    strings,
    tensors,
    threads,
    training,
)

SYNTAX = (blocks, calls, closures, expressions, loops, macros)
RUST = (basics, scalars, strings, formatting, paths, files, options, lists, slices, maps, threads)
ITERATORS = (iterators, pipelines, consumers)
OTHER_CRATES = (clap, futures)
BURN = (creation, tensors, modules, training)

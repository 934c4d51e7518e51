"""How much of a file `ckpt` will believe, and how much Burn will open. docs/formats.md lists them."""

MIB = 2**20
GIB = 2**30

HEADER_BYTES = 100 * MIB
TEXT_BYTES = 256 * MIB
CONFIG_BYTES = 32 * MIB
NESTING = 128
TENSORS = 1_000_000
RANK = 32

BURN_TENSORS = 100_000
BURN_TENSOR_BYTES = 10 * GIB
BURN_FILE_BYTES = 100 * GIB
TRACE_MIB = 1024
"""The default cap on a trace."""

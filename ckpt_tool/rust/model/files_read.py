"""What to tell the user of the files that a model was built from."""

from ckpt_tool.core.finding import Finding
from ckpt_tool.rust.interpreter.inputs import FileRead, Found


def refusals_in(reads: tuple[FileRead, ...]) -> tuple[Finding, ...]:
    """Why the program would refuse one of its files. One that it tries as two types need only fit one of them."""
    accepted = {read.file for read in reads if not read.refusals and read.is_typed}
    refusals = [refusal for read in reads if read.file not in accepted for refusal in read.refusals]
    return tuple(dict.fromkeys(refusals))


def notes_on_files(reads: tuple[FileRead, ...]) -> list[str]:
    """Which file was taken for each path in the source. The user knows of one that --config gave."""
    notes = {}
    for read in reads:
        reader = read.place or "the program"
        if read.found is Found.IN_PROJECT:
            notes[read.file] = f"Values are taken from {read.file}, which {reader} reads."
        elif read.found is Found.BESIDE_CHECKPOINT:
            notes[read.file] = f"{read.file}, beside the checkpoint, is taken to be the file that {reader} reads."
    return list(notes.values())

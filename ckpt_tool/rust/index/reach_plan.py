"""Where the reading of a project starts: at the model that the user named, at every model, or everywhere."""

from collections.abc import Collection
from pathlib import Path

from ckpt_tool.rust.index.cargo.package import Package
from ckpt_tool.rust.index.reach import Reach, rust_files

FILES_PARSED_UP_FRONT = 100
"""Unless its model is named, a project with no more than this many is parsed whole. Choosing would save little."""
MARKS_OF_A_MODEL = ("Module", "Recorder", "load_file", "load_record", "load_from")


def plan_reach(packages: list[Package], target: Path, model_names: Collection[str]) -> Reach:
    """`target` is the file or folder that the user named."""
    files = {package: list(rust_files(package)) for package in packages}
    is_small = sum(map(len, files.values())) <= FILES_PARSED_UP_FRONT
    if is_small and not model_names:
        return Reach({})
    reach = Reach(files)
    if not (model_names and reach.want_mentions(model_names, with_users=True)):
        if is_small:
            return Reach({})
        reach.want_mentions(MARKS_OF_A_MODEL, with_users=True)
    if not any(package.folder.is_relative_to(target) for package in packages):
        reach.want(file for file in reach.files if Path(file).is_relative_to(target))
    return reach

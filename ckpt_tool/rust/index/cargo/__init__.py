"""What cargo would do with a project, worked out from its files without running cargo.

package.py       one Cargo.toml: its targets, its dependencies and its workspace
features.py      which features are on in a build
selection.py     which packages a path stands for, and their features
discovery.py     the Burn projects at or below a folder
release.py       which Burn a package is built with; requirements.py and lock.py serve it
sources.py       where a dependency's source lies
build_script.py  what build.rs sets, and what it has generated
"""

"""What the interpreter knows of the ways in which Burn loads a file.

A store, a recorder or a `LoadArgs` is a `Record` whose fields are its options, so the interpreter carries it through
helpers, loops and branches like any other value. Take this line:

    model.load_from(&mut PytorchStore::from_file("w.pt").with_key_remapping("^head", "fc"))

stores.py, recorders.py  build the record: file "w.pt", one remapping
calls.py                 sees `load_from`, and hands the model and the record to the run's watcher
describing.py            turns the record into a `Load`, in which each option is known or listed as unknown
files.py                 says which file on disk the path means
by_hand.py               finds the code that reads tensors without any of these
mentions.py              finds the functions that are worth running
"""

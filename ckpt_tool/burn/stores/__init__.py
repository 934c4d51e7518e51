"""One loading call of a program as plain values (`load.py`), and what Burn makes of a file under it (`view.py`)."""

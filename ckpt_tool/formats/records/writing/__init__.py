"""Write a record for Burn 0.21 or older.

1. `plan` picks the release and the precision, and the other modules supply the record's tree with a `Slot` for each
   tensor: `renaming` from the source's own tree, `from_model` from the model's outline, `training` for an optimizer.
2. `tensors` spells each slot as that release does.
3. `messagepack`, `jsontext` or `bincode` turns the tree into parts: bytes, with a `Bulk` where elements go.
4. `output` makes a layout of the parts, and reads the finished file back.
"""

- id: ckpt-check
  name: ckpt check
  description: Check that released weights still load into the Burn model, as ckpt.toml says.
  entry: ckpt check
  language: python
  additional_dependencies: ["huggingface-hub>=1.32"] # the `remote` extra, for hf:// and https:// entries
  pass_filenames: false
  # Deleting a file can break the check too, and pre-commit never passes deleted files.
  always_run: true

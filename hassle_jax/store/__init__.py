"""Run folders: their files, their checkpoints, and who may write to them."""

"""Runs PyTorch tenants on one GPU without Tactus and with it, and compares what each counted.

Only `probe`, `rank`, `training` and `counts` import PyTorch, and only in child processes, so the
report outlives whatever happens to the GPU. `check` is the place to start reading.
"""

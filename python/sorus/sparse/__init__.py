"""Sparse tensors, composed over dense tensors of indices and values.

Time and memory follow the number of entries, unless a result is dense. Gradients flow through the
values.
"""

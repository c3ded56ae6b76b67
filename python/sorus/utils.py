"""Exchanging tensors with other libraries."""

from sorus._dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
